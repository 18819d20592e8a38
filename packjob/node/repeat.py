"""One repeat of a unit: a fresh working folder, its tasks' records, and its outputs."""

from __future__ import annotations

import json
import os
import shutil
import socket
import tarfile
import time
from dataclasses import replace
from pathlib import Path

from . import outputs, ranks, world
from .protocol import EXIT_RECORD, OUTPUTS, REPEAT_VARIABLE, RESULTS, Exit, Task, warn
from .supervisor import Supervisor

# As Docker and env(1) report a failure of their own.
AGENT_FAILED = 125


class Repeat:
    """Its three steps may be taken by different processes, so they meet only in files."""

    def __init__(self, task: Task, number: int, scratch: Path) -> None:
        self._task, self._number, self._scratch = task, number, scratch
        self._work = scratch / "work"
        self._notes = scratch / "notes"
        self._results = scratch / RESULTS / (f"repeat-{number}" if task.repeats > 1 else "")
        self.ending: Exit | None = None  # the unit's record, if it ends with this repeat

    def open(self, submitted: Path) -> bool:
        # Made first, so that a scheduler never reports a crash as a missing output.
        (self._results / OUTPUTS).mkdir(parents=True, exist_ok=True)
        started = time.time()
        try:
            self._notes.mkdir(exist_ok=True)
            if self._number == 0:
                self._note("started", started)
            world.unpack([submitted / name for name in self._task.archives], self._work)
            self._note("before", outputs.survey(self._work))
            if self._task.tasks > 1:
                self._note("meeting", ranks.meeting_place())
        except (OSError, tarfile.TarError) as error:
            self._record(0, AGENT_FAILED, f"the working folder cannot be made: {error}", started)
            return False
        return True

    def run(self, supervisor: Supervisor, wrapper: list[str]) -> int:
        task, started = self._task, time.time()
        rank = ranks.own() if task.tasks > 1 else 0
        try:
            env = {REPEAT_VARIABLE: str(self._number)}
            if task.tasks > 1:
                env.update(ranks.variables(task, *json.loads(self._noted("meeting"))))
            env.update(world.prepare(task, self._scratch, self._work))
            # A lone task's logs are the unit's own.
            logs = self._folder(rank) if task.tasks * task.repeats > 1 else None
            code, problem = supervisor.run([*wrapper, *task.command], env, self._work, logs)
        except (OSError, world.WorldError) as error:
            code, problem = AGENT_FAILED, str(error)
        self._record(rank, code, problem, started)
        return code

    def close(self, is_stopping: bool) -> None:
        record = self._summary()
        try:
            if (self._notes / "before").exists():
                before = json.loads(self._noted("before"))
                outputs.gather(self._work, self._task.outputs, before, self._results / OUTPUTS)
        except OSError as error:
            warn(problem := f"the outputs cannot be gathered: {error}")
            record = replace(record, exit_code=record.exit_code or AGENT_FAILED, problem=problem)
        record.save(self._results / EXIT_RECORD)

        total, done = self._task.repeats, self._number + 1
        if record.succeeded and done < total and not is_stopping:
            self._clear()
        elif total == 1:
            self.ending = record
        else:
            cause = record.problem or (f"exit code {record.exit_code}" * bool(record.exit_code))
            told = f"repeat {self._number} failed: {cause}" if cause else None
            cut = f"it was stopped after {done} of {total} repeats" if done < total else None
            self.ending = replace(record, problem=told or cut, started=self._first_start(record))
            self.ending.save(self._scratch / RESULTS / EXIT_RECORD)

    def _summary(self) -> Exit:
        """The first task to fail is the cause: the others were stopped because of it."""
        found = [Exit.load(self._record_path(rank)) for rank in range(self._task.tasks)]
        records = sorted(filter(None, found), key=lambda record: record.ended)
        failed = [record for record in records if not record.succeeded]
        if not failed and None in found:
            silent = f"task {found.index(None)} ended without an exit record"
            return self._exit(found.index(None), AGENT_FAILED, silent, time.time())
        chosen = failed[0] if failed else records[-1]
        if failed and len(found) > 1:
            cause = chosen.problem or f"exit code {chosen.exit_code}"
            chosen = replace(chosen, problem=f"task {chosen.task} on {chosen.host}: {cause}")
        return replace(chosen, started=min(r.started for r in records), ended=records[-1].ended)

    def _record(self, rank: int, code: int, problem: str | None, started: float) -> None:
        if problem:
            warn(problem)
        self._folder(rank)
        self._exit(rank, code, problem, started).save(self._record_path(rank))

    def _exit(self, rank: int, code: int, problem: str | None, started: float) -> Exit:
        times = (started, time.time())
        task, host = self._task, socket.gethostname()
        return Exit(task.unit, task.attempt, code, problem, host, *times, self._number, rank)

    def _record_path(self, rank: int) -> Path:
        """A lone task's record is the repeat's, which must not be seen before the outputs are."""
        folder = self._results / f"task-{rank}" if self._task.tasks > 1 else self._notes
        return folder / EXIT_RECORD

    def _folder(self, rank: int) -> Path:
        folder = self._results / (f"task-{rank}" if self._task.tasks > 1 else "")
        folder.mkdir(exist_ok=True)
        return folder

    def _first_start(self, record: Exit) -> float:
        return float(self._noted("started")) if self._number else record.started

    def _note(self, name: str, value: object) -> None:
        (self._notes / name).write_text(json.dumps(value))

    def _noted(self, name: str) -> str:
        return (self._notes / name).read_text()

    def _clear(self) -> None:
        """The next repeat finds nothing that this one left."""
        for path in (self._notes / "before", self._notes / EXIT_RECORD):
            if path.exists():
                path.unlink()
        for folder in (self._work, self._scratch / "home"):
            for parent, folders, _ in os.walk(folder):
                for inner in (Path(parent, name) for name in folders):
                    if not inner.is_symlink():
                        inner.chmod(0o700)
            shutil.rmtree(folder, ignore_errors=True)
