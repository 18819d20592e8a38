"""Check that the packages of a mixture fit each other, by the metadata in their archives."""

import email
import zipfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet

from packjob.build.archives import conda
from packjob.build.archives.entries import explain_errors
from packjob.build.lock.files.requirements import normalised
from packjob.build.lock.pypi.pinning import UNKNOWN
from packjob.pins import Package
from packjob.store.cache import Cache

# "pip" or "conda", and the package's name. pip's packages have several sources.
Key = tuple[str, str]


@dataclass(frozen=True)
class Need:
    key: Key
    text: str
    accepts: Callable[[Package], bool]


def key_of(package: Package) -> Key:
    return ("conda" if package.source == "conda" else "pip", package.name)


def needs(package: Package, markers: Mapping[str, str], cache: Cache) -> list[Need]:
    """List what a package requires. A source archive does not say that before it is built."""
    with explain_errors(package.filename):
        if package.source == "conda":
            return list(_of_conda(package, cache))
        return list(_of_wheel(package, markers, cache)) if package.is_wheel else []


def _of_wheel(package: Package, markers: Mapping[str, str], cache: Cache) -> Iterator[Need]:
    with zipfile.ZipFile(cache.path(package.sha256)) as wheel:
        names = (name for name in wheel.namelist() if name.endswith(".dist-info/METADATA"))
        metadata = email.message_from_bytes(wheel.read(min(names, key=len)))
    lines = metadata.get_all("Requires-Dist", [])
    for line in [*lines, f"python{metadata.get('Requires-Python', '')}"]:
        try:
            wanted = Requirement(str(line))
        except (InvalidRequirement, InvalidSpecifier):  # old wheels have these, and pip took them
            continue
        if not wanted.marker or wanted.marker.evaluate({**markers, "extra": ""}):
            key = ("pip" if line in lines else "conda", normalised(wanted.name))
            yield Need(key, f"{wanted.name}{wanted.specifier}", _in_range(wanted.specifier))


def _in_range(versions: SpecifierSet) -> Callable[[Package], bool]:
    return lambda it: it.version == UNKNOWN or versions.contains(it.version, prereleases=True)


def _of_conda(package: Package, cache: Cache) -> Iterator[Need]:
    for line in conda.depends(conda.archive_of(cache, package.sha256)):
        yield Need(("conda", line.split()[0]), line, _matching(line))


def _matching(line: str) -> Callable[[Package], bool]:
    from rattler import BuildString, MatchSpec, PackageRecord

    def accepts(package: Package) -> bool:
        build = package.filename.removesuffix(".conda").removesuffix(".tar.bz2").rpartition("-")[2]
        record = PackageRecord(package.name, package.version, BuildString(build), 0, "noarch")
        return MatchSpec(line).matches(record)

    return accepts
