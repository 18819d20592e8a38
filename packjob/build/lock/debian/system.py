"""Lock the default base from images/base, together with the packages that a project adds."""

import functools
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from packjob import folders
from packjob.errors import InputError
from packjob.pins import Debian, Package

if TYPE_CHECKING:
    from packjob.build.lock.debian.index import Index

# The first has only the sources from which its install script makes locales.
_COMPANIONS = {"locales": "locales-all"}


@dataclass(frozen=True)
class Definition:
    suite: str
    glibc: str
    packages: list[str]
    usual: list[str]
    without: list[str]
    toolchain: list[str]
    parts: dict[str, list[str]]


@functools.cache
def definition() -> Definition:
    return Definition(**tomllib.loads((folders.IMAGES / "base/packages.toml").read_text()))


def check(names: Sequence[str], index: "Index", place: str, platform: str) -> None:
    for name in names:
        if not index.has(name):
            raise InputError(
                f'{place}: Debian {definition().suite} has no package "{name}" for {platform}. '
                f'The nearest is "{index.nearest(name)}".'
            )


def resolve(
    debian: Debian, index: "Index", names: Sequence[str], optional: Sequence[str], compiles: bool
) -> tuple[Debian, list[Package]]:
    """Resolve all packages from one index, since versions are compatible only within one.

    `names` are the project's own. The `optional` dependencies of `debian.found` are left out.
    """
    base = definition()
    names = [*names, *(_COMPANIONS[name] for name in names if name in _COMPANIONS)]
    without = set(base.without) - set(names)
    shared = index.closure([*base.packages, *base.usual], base.without)
    named = index.closure([*_names(shared), *names], without)
    without |= set(optional) - {*_names(named), *debian.found}
    whole = index.closure([*_names(named), *debian.found], without)
    toolchain = index.closure([*_names(whole), *base.toolchain], without) if compiles else whole
    debian = replace(
        debian,
        toolchain=[p for p in toolchain if p not in whole and p.name not in base.parts],
        parts=base.parts,
        extra=[p.name for p in whole if p not in shared],
    )
    return debian, sorted({*whole, *map(index.pin, base.parts)})


def _names(packages: Sequence[Package]) -> list[str]:
    return [package.name for package in packages]
