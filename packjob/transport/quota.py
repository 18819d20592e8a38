"""Work out how much room a user has left in a site's store."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

NEARLY_FULL = 0.9
# A file system that everyone shares is often nearly full, and still has terabytes left.
AMPLE_BYTES = 50 << 30

# After the file system's name, quota(1) and `lfs quota` print the KiB used and two limits.
_QUOTA = re.compile(r"(?:^|\s)\S*/\S*\s+(\d+)\*?\s+(\d+)\s+(\d+)\s")
_AFS = re.compile(r"(?m)^\S+ +(\d+) +(\d+) +\d+%")


@dataclass(frozen=True)
class Room:
    kind: str  # "disk" or "quota"
    used: int
    limit: int
    is_hard: bool = True  # a soft limit may be passed for some days

    @property
    def free(self) -> int:
        return max(self.limit - self.used, 0)

    def is_nearly_full_after(self, size: int) -> bool:
        return self.used + size > NEARLY_FULL * self.limit and self.free - size < AMPLE_BYTES


def parse(output: str) -> list[Room]:
    """Read the output of store.sh's `room`. The tightest limit comes first."""
    sections = dict(re.findall(r"(?ms)^=(\w+)\n(.*?)(?=^=|\Z)", output))
    return sorted((room for room in _rooms(sections) if room.limit), key=lambda room: room.free)


def _rooms(sections: dict[str, str]) -> Iterator[Room]:
    if disk := re.search(r"(\d+) +(\d+)\s*$", sections.get("df", "")):
        used, free = (int(kib) << 10 for kib in disk.groups())
        yield Room("disk", used, used + free)
    for row in _QUOTA.findall(sections.get("quota", "")):
        used, soft, hard = (int(kib) << 10 for kib in row)
        yield from (Room("quota", used, soft, is_hard=False), Room("quota", used, hard))
    for limit, used in _AFS.findall(sections.get("afs", "")):
        yield Room("quota", int(used) << 10, int(limit) << 10)
