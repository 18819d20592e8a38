"""Which packages share a layer."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass

from packjob.lock.pins import Environment, Package

LARGE_BYTES = 4 << 20
# With the base and Python that makes 42 layers at most; Docker's limit is about 125.
LARGE_LAYERS = 32
SHARED_LAYERS = 8


@dataclass(frozen=True)
class Group:
    title: str
    packages: list[Package]

    @property
    def is_base(self) -> bool:
        return self.packages[0].source == "debian"


def groups(locked: Environment, size: Callable[[Package], int]) -> list[Group]:
    """A small wheel's layer follows from its name alone, so a changed pin rebuilds one layer."""
    wheels = locked.of("pypi")
    by_size = sorted(wheels, key=lambda wheel: (-size(wheel), wheel))
    large = [wheel for wheel in by_size[:LARGE_LAYERS] if size(wheel) >= LARGE_BYTES]
    shared: list[list[Package]] = [[] for _ in range(SHARED_LAYERS)]
    for wheel in sorted(set(wheels) - set(large)):
        shared[zlib.crc32(wheel.name.encode()) % SHARED_LAYERS].append(wheel)
    found = [
        Group(f"Debian {locked.debian.suite}", sorted(locked.of("debian"))),
        Group(f"Python {locked.python.version}", sorted(locked.of("conda"))),
        *(Group(_title([wheel]), [wheel]) for wheel in sorted(large)),
        *(Group(_title(wheels), wheels) for wheels in shared),
    ]
    return [group for group in found if group.packages]


def _title(wheels: list[Package]) -> str:
    return ", ".join(f"{wheel.name} {wheel.version}" for wheel in wheels)
