"""Find the Debian packages that an environment needs, and that no dependency file names."""

import fnmatch
import functools
import re
import tomllib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from packjob import folders
from packjob.pins import Environment

if TYPE_CHECKING:
    from packjob.build.lock.debian.index import Index

# Pairs of what is needed, and the name of the package or the file that needs it.
Needs = Iterable[tuple[str, str]]


@dataclass(frozen=True)
class Table:
    """Holds images/base/needs.toml, which explains the fields."""

    self_contained: list[str]
    ignored_libraries: list[str]
    without: list[str]
    largest_library_mib: int
    libraries: dict[str, str]
    packages: dict[str, list[str]]
    pure_wheels: dict[str, list[str]]
    source_builds: dict[str, list[str]]
    python: dict[str, list[str]]
    programs: dict[str, list[str]]


@functools.cache
def table() -> Table:
    return Table(**tomllib.loads((folders.IMAGES / "base/needs.toml").read_text()))


def matching(name: str, patterns: Iterable[str]) -> list[str]:
    return [pattern for pattern in patterns if fnmatch.fnmatchcase(name, pattern)]


def of_packages(locked: Environment) -> Needs:
    """Yield the Debian packages that the table lists for the locked Python packages."""
    known, from_conda = table(), {package.name for package in locked.of("conda")}
    for package in locked.distributions + locked.of("conda"):
        listed = _listed(package.name, known.packages)
        if package.source == "conda":  # which declares all but a compiler and optional libraries
            listed = [name for name in listed if name == "g++" or "ibverbs" in name]
        elif package.file.endswith("-any.whl"):
            listed += _listed(package.name, known.pure_wheels)
        elif not package.is_wheel:
            listed += _listed(package.name, known.source_builds)
        # conda-forge has most programs under the same name as Debian.
        yield from ((name, package.name) for name in listed if name not in from_conda)


def _listed(name: str, rows: dict[str, list[str]]) -> list[str]:
    return [package for pattern in matching(name, rows) for package in rows[pattern]]


def of_libraries(libraries: Needs, index: "Index", present: Iterable[str]) -> Needs:
    """Yield the Debian package of each library that has one, unless it is too large."""
    known = table()
    without = {*known.without, *present}

    @functools.cache
    def package_of(library: str) -> str | None:
        if listed := matching(library, known.libraries):
            return known.libraries[listed[0]]
        name = index.first(_usual_names(library))
        size = index.installed_bytes(index.closure([name], without)) if name else 0
        return name if size <= known.largest_library_mib << 20 else None

    return [(name, user) for library, user in libraries if (name := package_of(library))]


def _usual_names(library: str) -> Iterator[str]:
    """Yield the names that Debian's policy gives to a library's package."""
    if found := re.fullmatch(r"(.+)\.so\.([\d.]+)", library.lower().replace("_", "-")):
        for joint in ("", "-"):
            yield from (f"{found[1]}{joint}{found[2]}{suffix}" for suffix in ("", "t64"))
