"""Parse a Debian Packages file, and resolve dependencies in it."""

import difflib
import re
from collections import deque
from collections.abc import Collection, Iterable
from typing import Any

from debian import deb822

from packjob.errors import PackjobError
from packjob.pins import Package


class Index:
    """Parses entries on demand, since there are about 70,000."""

    def __init__(self, source: bytes) -> None:
        self._source = b"\n\n" + source
        entries = re.finditer(rb"\n\nPackage: (\S+)", self._source)
        self._starts: dict[str, int] = {entry[1].decode(): entry.start() + 2 for entry in entries}

    def has(self, name: str) -> bool:
        return name in self._starts or bool(self._providers(name))

    def nearest(self, name: str) -> str:
        alike = [known for known in self._starts if known[0] == name[0]] or list(self._starts)
        return difflib.get_close_matches(name, alike, 1, 0)[0]

    def first(self, names: Iterable[str]) -> str | None:
        """Return the first of the names that is a package, and not only provided by one."""
        return next((name for name in names if name in self._starts), None)

    def pin(self, name: str) -> Package:
        entry = self._entry(self._pick([name]))
        return Package("debian", name, entry["Version"], entry["Filename"], entry["SHA256"])

    def installed_bytes(self, packages: Iterable[Package]) -> int:
        return sum(int(self._entry(p.name).get("Installed-Size", 0)) for p in packages) << 10

    def essential(self) -> list[str]:
        """Return the packages that every Debian package may use without declaring them."""
        return self._having(rb"\nEssential: yes\n")

    def closure(self, names: Iterable[str], without: Collection[str] = ()) -> list[Package]:
        """Return the packages and their dependencies.

        Versions within one release are always compatible.
        """
        chosen = set()
        met = set(without)
        waiting = deque([name] for name in names)
        while waiting:
            choices = waiting.popleft()
            if met.isdisjoint(choices):
                entry = self._entry(self._pick(choices))
                chosen.add(entry["Package"])
                relations: Any = entry.relations
                met |= {entry["Package"], *(one[0]["name"] for one in relations["provides"])}
                for group in relations["pre-depends"] + relations["depends"]:
                    waiting.append([choice["name"] for choice in group])
        return sorted(map(self.pin, chosen))

    def _pick(self, choices: list[str]) -> str:
        for name in choices:
            if name in self._starts:
                return name
            if providers := self._providers(name):
                return providers[0]
        raise PackjobError(
            f'the Debian mirror has no package "{choices[0]}". '
            "Set PACKJOB_DEBIAN_MIRROR to a complete one."
        )

    def _providers(self, name: str) -> list[str]:
        return self._having(rb"\nProvides: (?:.*, )?" + re.escape(name).encode() + rb"[ ,\n]")

    def _having(self, pattern: bytes) -> list[str]:
        ends = (match.start() for match in re.finditer(pattern, self._source))
        starts = (self._source.rfind(b"\n\n", 0, end) + 1 for end in ends)
        return sorted(self._source[start : start + 200].split()[1].decode() for start in starts)

    def _entry(self, name: str) -> deb822.Packages:
        start = self._starts[name]
        end = self._source.find(b"\n\n", start)
        return deb822.Packages(self._source[start : end if end >= 0 else None].decode())
