"""Make a repeat's folders in the scratch folder, gather what the job wrote, and clear them."""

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
    LIBRARIES,
    OPENED,
    OUTPUTS,
    PROGRESS,
    RESULTS,
    STATE,
    attempt_folder,
    warn,
)
from ..task import Task
from . import checkpoints, hub_cache, outputs, workspace

# Held back from the job, so that its outputs can be gathered and recorded on a disk that it filled.
RESERVE_BYTES = 256 << 10
COARSEST_CLOCK_S = 2


class Scratch:
    def __init__(self, path: Path, task: Task, repeat: int) -> None:
        self.path, self._task, self.state = path, task, path / STATE
        self.results = path / RESULTS / (f"repeat-{repeat}" if task.repeats > 1 else "")
        self.outputs = self.results / OUTPUTS

    def make_folders(self) -> None:
        """Make the results folder. Do this first, or a crash looks like a missing output."""
        self.outputs.mkdir(parents=True, exist_ok=True)
        self.state.mkdir(exist_ok=True)

    def fill(self, submitted: Path, is_restart: bool) -> None:
        """Make the working folder, and record its files before the job starts."""
        names = self._task.checkpoint
        workspace.make(self._task, submitted, self.path)
        hub_cache.fill(self._task.hub, self.path)
        checkpoints.restore(self.path, names, self.outputs)
        if checkout := self._task.checkout:
            # Imported late: each import delays the start.
            from . import repository

            repository.make(checkout, self.path, [*self._task.inputs, *names, LIBRARIES])
        if names and is_restart and not checkpoints.locations(self.path, names):
            warn(f"no checkpoint is left at {', '.join(names)}, so the job starts without one.")
        (self.state / "reserve").write_bytes(os.urandom(RESERVE_BYTES))
        _await_clock_tick(self.state / "reserve")
        self.save_state(Path(OPENED).name, outputs.scan(self.path))

    def release_reserve(self) -> None:
        files.remove(self.state / "reserve")

    def gather(self, submitted: Path) -> outputs.OutputCollector:
        """Gather the outputs. The record of the initial files stays until all are gathered."""
        replaced = self.results / attempt_folder(self._task.attempt - 1) / OUTPUTS
        collector = outputs.OutputCollector(self.path, self._task, self.outputs, replaced)
        if (stamps := self.path / OPENED).exists():
            collector.run(json.loads(stamps.read_text()), submitted)
            if not collector.failures:
                stamps.unlink()
        return collector

    def clear(self) -> None:
        """Remove what this repeat or attempt left. Call this only after gathering."""
        stale = [self.state / name for name in ("leader", EXIT_RECORD)]
        for path in (*stale, *(self.path / name for name in (JOB, HOME, PROGRESS))):
            files.remove(path)

    def save_state(self, name: str, value: object) -> None:
        """Store a value for the agent's other processes."""
        (draft := self.state / f".{name}").write_text(json.dumps(value))
        draft.replace(self.state / name)

    def load_state(self, name: str) -> Any:
        return json.loads((self.state / name).read_text())


def _await_clock_tick(probe: Path) -> None:
    """Wait until the file system's clock has moved, so that any later change gets a new ctime."""
    first, deadline = probe.stat().st_ctime_ns, time.monotonic() + COARSEST_CLOCK_S
    while probe.stat().st_ctime_ns == first and time.monotonic() < deadline:
        time.sleep(0.002)
        probe.touch()
