"""Keep an index of runs in the cache, which says what a run uses even if its folder is gone."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from packjob import records
from packjob.runs.record import RunRecord
from packjob.store.cache import Cache

KIND = "runs"  # the index's folder in the cache


@dataclass(frozen=True)
class References:
    """Lists the files of the cache that a run refers to."""

    blobs: list[str]
    images: list[str]  # by digest
    unpacked: list[str]  # the images that a local job may be running in, by their config's hash

    @classmethod
    def of(cls, record: RunRecord, has_ended: bool = False) -> Self:
        inputs = record.all_inputs
        blobs = {blob.sha256 for each in inputs for blob in each.values()}
        blobs.update(code.snapshot for code in record.codes)
        blobs.update(file.sha256 for locked in record.locks for file in locked.all_files)
        images = {unit.image for unit in record.units}
        images.update(locked.base.digest for locked in record.locks if locked.base)
        running = record.units if record.is_local and not has_ended else []
        unpacked = {unit.content.removeprefix("sha256:") for unit in running}
        return cls(sorted(blobs), sorted(images), sorted(unpacked))


@dataclass(frozen=True)
class IndexEntry:
    path: str  # of the run's folder
    identity: str | None  # of the packjob-runs folder, when the entry was made
    needs: References | None  # None if unknown. packjob 0.1.0 stored only the path.

    @classmethod
    def of(cls, run: Path, needs: References | None) -> Self:
        return cls(str(run), identity_of(run.parent), needs)

    @property
    def folder(self) -> Path:
        return Path(self.path)

    @property
    def key(self) -> str:
        """The key has the identity, so a project at another's old path gets entries of its own."""
        return records.fingerprint([self.path, self.identity])

    @property
    def is_deleted(self) -> bool:
        """Whether the run is gone although the folder that held it is still there."""
        if self.identity is None or self.identity != identity_of(self.folder.parent):
            return False
        return not os.path.lexists(self.path)


def register(run: Path, record: RunRecord, cache: Cache) -> None:
    """Add a run to the index at its present path, so that `packjob gc` keeps what it uses."""
    entry = IndexEntry.of(run, References.of(record))
    cache.put_json(KIND, entry.key, entry)


def forget(project: Path, cache: Cache) -> None:
    """Drop the entries of a project that packjob itself is about to remove."""
    for key, entry in entries(cache):
        if entry.folder.is_relative_to(project):
            cache.delete_json(KIND, key)


def entries(cache: Cache) -> Iterator[tuple[str, IndexEntry]]:
    """Yield each entry with its key in the cache."""
    for key, value in cache.all_json(KIND).items():
        match value:
            case str():
                yield key, IndexEntry(value, None, None)
            case {"path": str(path), "identity": identity, "needs": needs}:
                yield key, IndexEntry(path, identity, needs and References(**needs))


def identity_of(runs: Path) -> str | None:
    """Identify a packjob-runs folder by its .gitignore, which is written once.

    A rename of the project keeps that file's inode and change time. A copy or a new file may reuse
    the inode, but cannot have the change time.
    """
    with suppress(OSError):
        status = (runs / ".gitignore").stat()
        return f"{status.st_ino} {status.st_ctime_ns}"
    return None
