"""Editable packages outside the project. The snapshot carries them in a hidden folder."""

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
    """Gives its folder in a snapshot. A sweep may have two checkouts of one library."""
    return f"{folders.LIBRARIES}/{name}-{text.digest(folder)[:6]}"


def add(
    code: Snapshot, project: Path, inputs: Sequence[str], locks: Iterable[Environment], cache: Cache
) -> Snapshot:
    """Adds the libraries of the locks, each by its own ignore files and without the `inputs`."""
    packages = {(own.name, own.folder) for locked in locks for own in locked.own}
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
    """The project may lie within the library, as with `-e ..`, and so may its data."""
    if not (home := (project / folder).resolve()).is_dir():
        raise InputError(f"{folder} is a locked package, and is not there. Put it back.")
    sources = [project.resolve() / os.path.expanduser(p) for p in (*inputs, LOCK_FILE)]  # noqa: PTH111
    within = [os.path.relpath(source, home) for source in sources]
    return snapshot.take(cache, home, [path for path in within if is_inside(path)])


def _copy(archive: Path, prefix: str, joined: tarfile.TarFile) -> None:
    with tarfile.open(archive, encoding="utf-8") as tar:
        for member in tar:
            content = tar.extractfile(member) if member.isfile() else None
            member.name, member.pax_headers = str(Path(prefix, member.name)), {}
            joined.addfile(member, content)
