"""A repeat's folders in the scratch space: make them, gather what the job wrote, and clear them."""

from __future__ import annotations

import json
import os
import time
from pathlib import Path
from typing import Any

from .. import files
from ..protocol import (
    EXIT_RECORD,
    HOME,
    JOB,
    NOTES,
    OPENED,
    OUTPUTS,
    PROGRESS,
    RESULTS,
    attempt_folder,
    warn,
)
from ..task import Task
from . import checkpoints, outputs, workspace

# Held back from the job, so that its outputs can be gathered and recorded on a disk that it filled.
RESERVE_BYTES = 256 << 10
COARSEST_CLOCK_S = 2


class Scratch:
    def __init__(self, path: Path, task: Task, repeat: int) -> None:
        self.path, self._task, self.notes = path, task, path / NOTES
        self.results = path / RESULTS / (f"repeat-{repeat}" if task.repeats > 1 else "")
        self.outputs = self.results / OUTPUTS

    def make_folders(self) -> None:
        """Comes first, so that a scheduler never reports a crash as a missing output."""
        self.outputs.mkdir(parents=True, exist_ok=True)
        self.notes.mkdir(exist_ok=True)

    def fill(self, submitted: Path, is_restart: bool) -> None:
        """Make the working folder, and note what is in it before the job starts."""
        names = self._task.checkpoint
        workspace.make(self._task, submitted, self.path)
        checkpoints.restore(self.path, names, self.outputs)
        if names and is_restart and not checkpoints.locations(self.path, names):
            warn(f"no checkpoint is left at {', '.join(names)}, so the job starts without one.")
        (self.notes / "reserve").write_bytes(os.urandom(RESERVE_BYTES))
        _await_clock_tick(self.notes / "reserve")
        self.note(Path(OPENED).name, outputs.survey(self.path))

    def release_reserve(self) -> None:
        files.remove(self.notes / "reserve")

    def gather(self, submitted: Path) -> outputs.Gathering:
        """The note of what was there before stays until every file has been gathered."""
        replaced = self.results / attempt_folder(self._task.attempt - 1) / OUTPUTS
        gathering = outputs.Gathering(self.path, self._task, self.outputs, replaced)
        if (note := self.path / OPENED).exists():
            gathering.run(json.loads(note.read_text()), submitted)
            if not gathering.failures:
                note.unlink()
        return gathering

    def clear(self) -> None:
        """Once all is gathered: the next repeat or attempt finds nothing that this one left."""
        notes = [self.notes / name for name in ("meeting", EXIT_RECORD)]
        for path in (*notes, *(self.path / name for name in (JOB, HOME, PROGRESS))):
            files.remove(path)

    def note(self, name: str, value: object) -> None:
        (draft := self.notes / f".{name}").write_text(json.dumps(value))
        draft.replace(self.notes / name)

    def noted(self, name: str) -> Any:
        return json.loads((self.notes / name).read_text())


def _await_clock_tick(probe: Path) -> None:
    """Wait until the file system's clock has moved, so that any later change gets a new ctime."""
    first, deadline = probe.stat().st_ctime_ns, time.monotonic() + COARSEST_CLOCK_S
    while probe.stat().st_ctime_ns == first and time.monotonic() < deadline:
        time.sleep(0.002)
        probe.touch()
