"""Decide which packages share a layer."""

import itertools
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from packjob.build.archives import ensurepip
from packjob.pins import Environment, Package

LARGE_BYTES = 4 << 20
# An image has at most 54 layers of its own and 40 of a flake's. Docker's limit is about 125.
LARGE_LAYERS = 32
SHARED_LAYERS = 8  # for conda's packages, and as many again for wheels


@dataclass(frozen=True)
class Group:
    title: str
    packages: list[Package]
    # "base": Debian packages, some only in part. "extra": those on top of the base.
    # "ensurepip": the wheels that Python bundles.
    kind: Literal["packages", "base", "extra", "ensurepip"] = "packages"
    omitted: dict[str, list[str]] = field(default_factory=dict)  # another wheel has these paths

    @property
    def is_system(self) -> bool:
        return self.packages[0].source == "debian"


def groups(locked: Environment, size: Callable[[Package], int]) -> list[Group]:
    interpreter = locked.of("conda") if locked.nix else locked.interpreter
    found = [*_system(locked), Group(f"Python {locked.python.version}", sorted(interpreter))]
    if bundled := ensurepip.wanted(locked):
        python = [package for package in locked.interpreter if package.name == "python"]
        found.append(Group(", ".join(bundled), python, "ensurepip"))
    if locked.nix:  # these become store paths, and conda's programs work only within one
        return found + [Group(_title([each]), [each]) for each in sorted(locked.distributions)]
    conda = [package for package in locked.of("conda") if package not in interpreter]
    found += spread([conda, locked.distributions], size)  # wheels last, as pip runs after conda
    return [group for group in found if group.packages]


def _system(locked: Environment) -> list[Group]:
    """Keep a project's own Debian packages apart, so that all projects share the base's layer."""
    title, packages = f"Debian {locked.debian and locked.debian.suite}", sorted(locked.of("debian"))
    if locked.nix or not locked.debian or locked.layer_format < 2:
        return [Group(title, packages)]
    extra = [package for package in packages if package.name in locked.debian.extra]
    base = [each for each in packages if each not in extra or each.name in locked.debian.parts]
    return [Group(title, base, "base"), Group("system packages", extra, "extra")]


def spread(kinds: list[list[Package]], size: Callable[[Package], int]) -> list[Group]:
    """Group packages.

    A small one's layer depends only on its name, so a new pin changes one layer.
    """
    by_size = sorted(itertools.chain(*kinds), key=lambda package: (-size(package), package))
    large = {package for package in by_size[:LARGE_LAYERS] if size(package) >= LARGE_BYTES}
    found = []
    for packages in map(sorted, kinds):
        shared: list[list[Package]] = [[] for _ in range(SHARED_LAYERS)]
        for package in (package for package in packages if package not in large):
            shared[zlib.crc32(package.name.encode()) % SHARED_LAYERS].append(package)
        single = [[package] for package in packages if package in large]
        found += [Group(_title(members), members) for members in single + shared]
    return [group for group in found if group.packages]


def _title(packages: list[Package]) -> str:
    return ", ".join(f"{package.name} {package.version}".strip() for package in packages)
