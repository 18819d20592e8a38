"""Write and read an export's tar file, whose first member lists the others with their hashes."""

import hashlib
import tarfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from packjob import atomic, progress, records
from packjob.build.archives import layer
from packjob.build.archives.entries import File
from packjob.errors import InputError, PackjobError
from packjob.store.cache import Blob, Cache, MismatchError, chunks
from packjob.store.selection.exclusions import EXPORT_INDEX, is_export
from packjob.text import without_controls

VERSION = 1
MAX_INDEX_BYTES = 64 << 20
REMEDY = "Copy or download it again."

_QUIET_BYTES = 16 << 20
_END = bytes(2 * layer.BLOCK)


@dataclass(frozen=True)
class _Index:
    files: dict[str, Blob]  # by name, in the archive's order


def write(
    path: Path, files: Mapping[str, Blob], cache: Cache, sources: Mapping[str, Path] | None = None
) -> None:
    """A file is read from the cache, unless `sources` has its path."""
    index = records.dumps({"version": VERSION, "files": files}).encode()
    if len(index) > MAX_INDEX_BYTES:
        raise InputError(f"the export would hold too many files, {len(files)}. Use --exclude.")

    def content(name: str, blob: Blob) -> Iterator[bytes]:
        return _unchanged(sources[name], blob) if sources and name in sources else cache.read(blob)

    members = [
        File.from_bytes(EXPORT_INDEX, index),
        *(File(name, blob.size, content(name, blob)) for name, blob in files.items()),
    ]
    total = sum(member.size for member in members)
    with progress.step(f"Writing {path}") as meter, atomic.writing(path) as file:
        file.writelines(meter.watch(path.name, layer.tar(members), total))


def read(
    path: Path, cache: Cache, is_wanted: Callable[[str], bool] = lambda _: True
) -> dict[str, Blob]:
    """Add members to the cache under their hashes, so that no name in it becomes a path."""
    if not is_export(path):
        raise InputError(
            f"{path}: it is not an export of packjob's. Name a run, or a file as "
            "`packjob export` wrote it; unpack one that was compressed since."
        )
    with path.open("rb") as file:
        try:
            with tarfile.open(fileobj=file, mode="r:") as tar:
                listed = _index(path, tar, cache).files
                pairs = zip(_members(path, tar, listed), listed.values(), strict=True)
                wanted = [(member, blob) for member, blob in pairs if is_wanted(member.name)]
                file.seek(tar.offset)
                if file.read(len(_END) + 1) != _END:
                    raise damaged(path, "its end is missing or changed")
                with step(f"Reading {path}", sum(blob.size for _, blob in wanted)) as meter:
                    for member, blob in wanted:
                        content = meter.watch(member.name, chunks(_opened(tar, member)), blob.size)
                        try:
                            cache.add(content, blob.sha256)
                        except MismatchError:
                            raise damaged(path, f"{member.name} has the wrong hash") from None
        except (tarfile.TarError, ValueError) as error:
            raise damaged(path, str(error)) from None
    return listed


def step(title: str, size: int) -> AbstractContextManager[progress.Meter]:
    """Report progress only if the work takes long enough to notice."""
    return progress.step(title) if size > _QUIET_BYTES else nullcontext(progress.Meter())


def damaged(path: Path, cause: str) -> InputError:
    cause = without_controls(cause)
    return InputError(f"{path}: the export is damaged or cut off: {cause}. {REMEDY}")


def _unchanged(source: Path, blob: Blob) -> Iterator[bytes]:
    hasher = hashlib.sha256()
    with source.open("rb") as file:
        for chunk in chunks(file):
            hasher.update(chunk)
            yield chunk
    if hasher.hexdigest() != blob.sha256:
        raise PackjobError(f"{source} has changed during the export. Run the command again.")


def _index(path: Path, tar: tarfile.TarFile, cache: Cache) -> _Index:
    if not (first := tar.next()) or not first.isreg() or first.size > MAX_INDEX_BYTES:
        raise damaged(path, "it has no index")
    with cache.workspace() as scratch:
        (copy := scratch / EXPORT_INDEX).write_bytes(_opened(tar, first).read())
        try:
            return records.read(copy, _Index, VERSION, f"The export is damaged. {REMEDY}")
        except InputError as error:
            raise InputError(f"{path}: {error}") from None


def _members(
    path: Path, tar: tarfile.TarFile, listed: dict[str, Blob]
) -> Iterator[tarfile.TarInfo]:
    """Yield the listed members. Only headers are read, so a truncated file is refused at once."""
    for name, blob in listed.items():
        member = tar.next()
        if not member or member.type != tarfile.REGTYPE or member.issparse():
            raise damaged(path, f"it lacks {name}")
        if (member.name, member.size) != (name, blob.size):
            raise damaged(path, f"{name} does not match the index")
        yield member


def _opened(tar: tarfile.TarFile, member: tarfile.TarInfo) -> IO[bytes]:
    file = tar.extractfile(member)
    assert file is not None
    return file
