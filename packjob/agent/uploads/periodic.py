"""Upload a running job's checkpoint whenever it has changed and is not being written."""

from __future__ import annotations

import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Dict, Iterable, Iterator, NamedTuple

from .. import files
from ..protocol import OUTPUTS, STATE
from ..storage import checkpoints
from .uploader import Uploader

POLL_S = 1.0
# The access point serves many jobs. So uploads take a tenth of the time at most, and the pause
# after one is a twentieth of the job's age, up to ten minutes.
BUSY_SHARE, AGE_SHARE, LONGEST_PAUSE_S = 0.1, 0.05, 600
# A checkpoint whose sizes change by this much between two scans is being written.
BEING_WRITTEN_BYTES = 1 << 20


class Stamp(NamedTuple):
    inode: int
    size: int
    time_ns: int

    @classmethod
    def of(cls, path: Path) -> Stamp:
        status = path.lstat()
        return cls(status.st_ino, status.st_size, status.st_mtime_ns)


Stamps = Dict[Path, Stamp]


class PeriodicUpload:
    def __init__(self, scratch: Path, names: list[str], uploader: Uploader) -> None:
        self._scratch, self._names, self._uploader = scratch, names, uploader
        self._staging = scratch / STATE / "upload"
        self._ended = threading.Event()
        # The inodes of files that the job changes in place, which need a copy, not a hard link.
        self._rewritten: set[int] = set()

    @contextmanager
    def running(self) -> Iterator[None]:
        """Upload in the background during the block."""
        thread = threading.Thread(target=self._watch, args=(self._scan(),), daemon=True)
        thread.start()
        try:
            yield
        finally:
            self._ended.set()
            while thread.is_alive():
                self._uploader.abort()
                thread.join(0.1)

    def upload(self) -> bool:
        """Upload the checkpoint. Return False if that failed or its files changed meanwhile."""
        before = self._scan()
        try:
            tops = checkpoints.locations(self._scratch, self._names)
            for name, top in tops.items():
                checkpoints.save(self._scratch, top, self._staging / name, self._stage)
            if not tops or self._scan().keys() != before.keys():
                return False
            staged = _stamps([self._staging])
            extra = {f"{OUTPUTS}/{name}": self._staging / name for name in tops}
            return self._uploader.send(extra, lambda: self._is_unchanged(staged))
        except OSError:  # the next scan tries again
            return False
        finally:
            files.remove(self._staging)

    def _watch(self, sent: Stamps) -> None:
        started, pause = time.monotonic(), POLL_S
        while not self._ended.wait(pause):
            began, pause = time.monotonic(), POLL_S
            if (first := self._scan()) != sent and not self._ended.wait(POLL_S):
                began, now = began + POLL_S, self._scan()
                if _growth(first, now) < BEING_WRITTEN_BYTES and self.upload():
                    sent, pause = now, min((began - started) * AGE_SHARE, LONGEST_PAUSE_S)
            pause = max(pause, POLL_S, (time.monotonic() - began) * (1 / BUSY_SHARE - 1))

    def _stage(self, source: Path, target: Path) -> None:
        """Take a snapshot of one file for the upload."""
        if (before := Stamp.of(source)).inode not in self._rewritten:
            return files.link_or_copy(source, target)
        files.copy(source, target)
        after = Stamp.of(source)
        if after != before and not 0 < before.size < after.size:  # a log may grow
            raise InterruptedError(source)
        return None

    def _is_unchanged(self, staged: Stamps) -> bool:
        changed = {stamp.inode for _, stamp in staged.items() - _stamps([self._staging]).items()}
        self._rewritten |= changed
        return not changed

    def _scan(self) -> Stamps:
        with suppress(OSError):
            return _stamps(checkpoints.locations(self._scratch, self._names).values())
        return {}


def _stamps(tops: Iterable[Path]) -> Stamps:
    found = {}
    for path in (path for top in tops for path in checkpoints.contents(top)):
        with suppress(FileNotFoundError):
            if not files.is_folder(path):
                found[path] = Stamp.of(path)
    return found


def _growth(first: Stamps, second: Stamps) -> int:
    def size(stamps: Stamps, path: Path) -> int:
        return stamps[path].size if path in stamps else 0

    return sum(abs(size(first, path) - size(second, path)) for path in {*first, *second})
