"""Find the libraries that wheels and conda packages link to, and that none of them carries."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass

from packjob import parallel, records
from packjob.build.archives import conda, elf, wheel
from packjob.build.archives.entries import Entry, File, explain_errors
from packjob.build.lock.debian import needs
from packjob.build.lock.tools import Fetch
from packjob.pins import Environment, Package, Python
from packjob.store.cache import Cache

# Qt loads these only on request, but cannot start without the plugin for its platform.
_OPTIONAL = re.compile(r"/(plugins|qml)/(?!platforms/libq(xcb|offscreen|minimal)\.so)")
# conda's packages declare every other library as a dependency.
_OF_THE_DESKTOP = re.compile(r"lib(GL|EGL|OpenGL|X|xcb|SM\.|ICE\.|asound|selinux|udev|drm|gbm)")


@dataclass(frozen=True)
class Linking:
    carried: list[str]
    needed: list[str]


def missing(locked: Environment, cache: Cache, fetch: Fetch) -> needs.Needs:
    """Return the libraries, each with a package that needs it. This fetches those that it reads."""
    known = needs.table()
    packages = [
        package
        for package in locked.packages
        if _is_compiled(package)
        and package not in locked.interpreter
        and not needs.matching(package.name, known.self_contained)
    ]
    fetch([p for p in packages if cache.get_json("linking", _key(p)) is None])
    read = parallel.each(lambda p: _linking(p, locked.python, cache), packages, parallel.workers())
    found = dict(zip(packages, read, strict=True))
    carried = {(p.source == "conda", name) for p in packages for name in found[p].carried}
    return [
        (library, package.name)
        for package in packages
        for library in found[package].needed
        if (package.source == "conda", library) not in carried
        and (package.source != "conda" or _OF_THE_DESKTOP.match(library))
        and not needs.matching(library, known.ignored_libraries)
    ]


def _is_compiled(package: Package) -> bool:
    if package.source == "conda":
        return "/noarch/" not in package.file
    return package.is_wheel and not package.file.endswith("-any.whl")


def _key(package: Package) -> str:
    return records.fingerprint([package.sha256, _OPTIONAL.pattern])


def _linking(package: Package, python: Python, cache: Cache) -> Linking:
    if known := cache.get_json("linking", _key(package)):
        return Linking(**known)
    carried, needed = set(), set()
    with explain_errors(package.filename):
        for entry in _entries(package, python, cache):
            if is_library := elf.LIBRARY.search(entry.path):
                carried.add(posixpath.basename(entry.path))
            if isinstance(entry, File) and not _OPTIONAL.search(entry.path):
                is_program = entry.mode & 0o111 and "." not in posixpath.basename(entry.path)
                needed.update(elf.needed(entry.content) if is_library or is_program else [])
    linking = Linking(sorted(carried), sorted(needed - carried))
    cache.put_json("linking", _key(package), linking)
    return linking


def _entries(package: Package, python: Python, cache: Cache) -> Iterator[Entry]:
    archive = cache.path(package.sha256)
    if package.source == "conda":
        return conda.read(conda.archive_of(cache, package.sha256), None)
    return wheel.read(archive, package, python)
