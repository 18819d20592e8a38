"""Which packages share a layer."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass

from packjob.pins import Environment, Package

LARGE_BYTES = 4 << 20
# With Debian, Python, the set-up and the code that makes 52 at most; Docker's limit is about 125.
LARGE_LAYERS = 32
SHARED_LAYERS = 8  # for conda's packages, and as many again for wheels


@dataclass(frozen=True)
class Group:
    title: str
    packages: list[Package]

    @property
    def is_system(self) -> bool:
        return self.packages[0].source == "debian"


def groups(locked: Environment, size: Callable[[Package], int]) -> list[Group]:
    """A small package's layer follows from its name alone, so a changed pin rebuilds one layer."""
    interpreter = locked.interpreter
    conda = [package for package in locked.of("conda") if package not in interpreter]
    by_size = sorted(conda + locked.distributions, key=lambda package: (-size(package), package))
    large = {package for package in by_size[:LARGE_LAYERS] if size(package) >= LARGE_BYTES}
    found = [
        Group(f"Debian {locked.debian and locked.debian.suite}", sorted(locked.of("debian"))),
        Group(f"Python {locked.python.version}", sorted(interpreter)),
    ]
    # Wheels come last, as pip runs after conda.
    for packages in (sorted(conda), sorted(locked.distributions)):
        shared: list[list[Package]] = [[] for _ in range(SHARED_LAYERS)]
        for package in (package for package in packages if package not in large):
            shared[zlib.crc32(package.name.encode()) % SHARED_LAYERS].append(package)
        own = [[package] for package in packages if package in large]
        found += [Group(_title(members), members) for members in own + shared]
    return [group for group in found if group.packages]


def _title(packages: list[Package]) -> str:
    return ", ".join(f"{package.name} {package.version}" for package in packages)
