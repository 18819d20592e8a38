"""The cache's note of each run, which says what the run needs even when its folder is not found."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from packjob import records
from packjob.runs.record import RunRecord
from packjob.store.cache import Cache

KIND = "runs"  # of the cache's notes


@dataclass(frozen=True)
class Needs:
    blobs: list[str]
    images: list[str]  # by digest
    unpacked: list[str]  # the images that a local job may be running in, by their config's hash

    @classmethod
    def of(cls, receipt: RunRecord, is_over: bool = False) -> Self:
        attempts = (attempt for unit in receipt.units for attempt in unit.attempts)
        inputs = (receipt.inputs, *(attempt.inputs for attempt in attempts))
        blobs = {receipt.snapshot, *(blob.sha256 for each in inputs for blob in each.values())}
        blobs.update(file.sha256 for locked in receipt.locks for file in locked.all_files)
        images = {unit.image for unit in receipt.units}
        images.update(locked.base.digest for locked in receipt.locks if locked.base)
        running = receipt.units if receipt.scheduler == "local" and not is_over else []
        unpacked = {unit.content.removeprefix("sha256:") for unit in running}
        return cls(sorted(blobs), sorted(images), sorted(unpacked))


@dataclass(frozen=True)
class Note:
    path: str  # of the run's folder
    identity: str | None  # of the folder around it, as it was then
    needs: Needs | None  # None if they are not known. packjob 0.1.0 noted only the path.

    @classmethod
    def of(cls, run: Path, needs: Needs | None) -> Self:
        return cls(str(run), identity_of(run.parent), needs)

    @property
    def folder(self) -> Path:
        return Path(self.path)

    @property
    def key(self) -> str:
        """A project that takes another's path does not take over its notes."""
        return records.fingerprint([self.path, self.identity])

    @property
    def is_deleted(self) -> bool:
        """Whether the run is gone from the very folder that it was in."""
        if self.identity is None or self.identity != identity_of(self.folder.parent):
            return False
        return not os.path.lexists(self.path)


def register(run: Path, receipt: RunRecord, cache: Cache) -> None:
    """Note a run at its present path, so that `packjob gc` keeps what its receipt names."""
    note = Note.of(run, Needs.of(receipt))
    cache.put_json(KIND, note.key, note)


def forget(project: Path, cache: Cache) -> None:
    """Drop the notes of a project that packjob itself is about to remove."""
    for key, note in noted(cache):
        if note.folder.is_relative_to(project):
            cache.delete_json(KIND, key)


def noted(cache: Cache) -> Iterator[tuple[str, Note]]:
    """Yield each note with its key in the cache."""
    for key, value in cache.all_json(KIND).items():
        match value:
            case str():
                yield key, Note(value, None, None)
            case {"path": str(path), "identity": identity, "needs": needs}:
                yield key, Note(path, identity, needs and Needs(**needs))


def identity_of(runs: Path) -> str | None:
    """Identify a packjob-runs folder by its .gitignore, which is written once.

    A rename of the project keeps that file's inode and change time. A copy or a new file may reuse
    the inode, but cannot have the change time.
    """
    with suppress(OSError):
        status = (runs / ".gitignore").stat()
        return f"{status.st_ino} {status.st_ctime_ns}"
    return None
