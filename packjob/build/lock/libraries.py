"""Add editable packages from outside the project to a hidden folder of the snapshot."""

import gzip
import io
import os
import tarfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from packjob import folders, text
from packjob.errors import InputError
from packjob.pins import LOCK_FILE, Environment
from packjob.spec.paths import is_inside
from packjob.store import snapshot
from packjob.store.cache import Cache
from packjob.store.snapshot import Snapshot


def place(name: str, folder: str) -> str:
    """Return a library's folder in a snapshot. A sweep may have two checkouts of one library."""
    return f"{folders.LIBRARIES}/{name}-{text.digest(folder)[:6]}"


def add(
    code: Snapshot, project: Path, inputs: Sequence[str], locks: Iterable[Environment], cache: Cache
) -> Snapshot:
    """Add the locks' libraries, each filtered by its own ignore files and without the `inputs`."""
    packages = {(package.name, package.folder) for locked in locks for package in locked.own}
    libraries = {
        place(name, folder): _take(project, folder, inputs, cache)
        for name, folder in sorted(packages)
        if not is_inside(folder)
    }
    if not libraries:
        return code
    with (
        gzip.GzipFile("", "wb", 6, packed := io.BytesIO(), mtime=0) as file,
        tarfile.open(fileobj=file, mode="w", encoding="utf-8") as joined,
    ):
        for prefix, part in {"": code, **libraries}.items():
            _copy(cache.path(part.code.sha256), prefix, joined)
    # No commit describes a library that has no repository.
    is_edited = any(library.is_dirty is not False for library in libraries.values())
    is_dirty = None if code.is_dirty is None else code.is_dirty or is_edited
    return Snapshot(cache.add([packed.getvalue()]), is_dirty)


def _take(project: Path, folder: str, inputs: Sequence[str], cache: Cache) -> Snapshot:
    """Snapshot a library, excluding the project's data, which may be inside it as with `-e ..`."""
    if not (home := (project / folder).resolve()).is_dir():
        raise InputError(f"{folder} is a locked package, but it is missing. Restore it.")
    sources = [project.resolve() / os.path.expanduser(p) for p in (*inputs, LOCK_FILE)]  # noqa: PTH111
    within = [os.path.relpath(source, home) for source in sources]
    return snapshot.take(cache, home, [path for path in within if is_inside(path)])


def _copy(archive: Path, prefix: str, joined: tarfile.TarFile) -> None:
    with tarfile.open(archive, encoding="utf-8") as tar:
        for member in tar:
            content = tar.extractfile(member) if member.isfile() else None
            member.name, member.pax_headers = str(Path(prefix, member.name)), {}
            joined.addfile(member, content)
