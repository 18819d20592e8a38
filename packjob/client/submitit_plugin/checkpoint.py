"""Keep a call for the job's next start, with the files that the job has written so far.

Under submitit those files would be on a shared disk. Here each start has a new working folder.
"""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from packjob.client import pickling, protocol
from packjob.client.archive import Call


class Checkpoint:
    def __init__(self, work: Path) -> None:
        self._work, self._folder = work, work / protocol.CHECKPOINT
        self._files, self._call = self._folder / "files", self._folder / "call.pickle"
        self._at_start = dict(self._stamps())

    def restore(self) -> tuple[Call, int] | None:
        """Return the call to go on with, and how often it has met its time limit."""
        if not self._call.exists():
            return None
        for name in _names(self._files):
            _link(self._files / name, self._work / name)
        call, timeouts = pickling.loads(self._call.read_bytes(), self._work.joinpath)
        return Call(*call), timeouts

    def save(self, call: Call, timeouts: int) -> None:
        now = dict(self._stamps())
        for name in set(_names(self._files)) - now.keys():
            (self._files / name).unlink()
        for name in (name for name, stamp in now.items() if self._at_start.get(name) != stamp):
            _link(self._work / name, self._files / name)
        self._folder.mkdir(exist_ok=True)
        draft = self._call.with_suffix(".draft")
        draft.write_bytes(pickling.Writer(self._work).dumps((tuple(call), timeouts)))
        draft.replace(self._call)

    def remove(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    def _stamps(self) -> Iterator[tuple[Path, tuple[int, int]]]:
        for name in _names(self._work):
            if name.parts[0] != protocol.FOLDER and "__pycache__" not in name.parts:
                found = (self._work / name).stat()
                yield name, (found.st_size, found.st_mtime_ns)


def _names(top: Path) -> list[Path]:
    paths = (Path(folder, name) for folder, _, names in os.walk(top) for name in names)
    return [path.relative_to(top) for path in paths if path.is_file()]


def _link(source: Path, target: Path) -> None:
    """Several tasks may do this at once. A link to a file becomes that file."""
    if not (target.exists() and target.samefile(source)):
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".{os.urandom(8).hex()}")
        os.link(source.resolve(), draft)
        draft.replace(target)
        draft.unlink(missing_ok=True)  # which stays if both were one file
