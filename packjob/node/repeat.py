"""One repeat of a unit: a fresh working folder, its tasks' records, and its outputs."""

from __future__ import annotations

import json
import tarfile
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, ContextManager

from . import checkpoints, logs, memory, outputs, ranks, restarts, terminal, world
from .protocol import (
    AGENT_FAILED,
    ATTEMPT_NOTICE,
    EXIT_RECORD,
    OUTPUTS,
    PROGRESS,
    REPEAT_VARIABLE,
    RESULTS,
    WORK,
    attempt_folder,
    warn,
)
from .records import Cause, Exit, Progress
from .supervisor import Supervisor
from .task import Task

if TYPE_CHECKING:
    from .replica import Replica


class Repeat:
    """Its three steps may be taken by different processes, so they meet only in files."""

    def __init__(self, task: Task, number: int, scratch: Path, submitted: Path) -> None:
        self._task, self._number, self._scratch, self._submitted = task, number, scratch, submitted
        self._work = scratch / WORK
        self._notes = scratch / "notes"
        self._results = scratch / RESULTS / (f"repeat-{number}" if task.repeats > 1 else "")
        # A group's leader has one record stand for all.
        self._witnesses = 1 if task.roles else task.tasks
        self.ending: Exit | None = None  # the unit's record, if it ends with this repeat

    def open(self, is_restart: bool) -> bool:
        task, started = self._task, time.time()
        try:
            if self._number == 0 and (is_restart or task.restarts):
                self._recover(is_restart)
            # Made early, so that a scheduler never reports a crash as a missing output.
            (self._results / OUTPUTS).mkdir(parents=True, exist_ok=True)
            self._notes.mkdir(exist_ok=True)
            if self._number == 0:
                self._note("started", started)
            world.furnish(task, self._submitted, self._work)
            checkpoints.restore(task.checkpoint, self._results / OUTPUTS, self._work)
            self._note("before", outputs.survey(self._work))
            if self._witnesses > 1:
                self._note("meeting", ranks.meeting_place())
        except (OSError, tarfile.TarError) as error:
            problem = f"the working folder cannot be made: {error}"
            self._record(self._exit(0, AGENT_FAILED, problem, started))
            return False
        return True

    def run(
        self, rank: int, supervisor: Supervisor, wrapper: list[str], replica: Replica | None
    ) -> int:
        task, started, gauge = self._task, time.time(), memory.Gauge()

        def report(peak_mib: int | None) -> None:
            if rank == 0:
                known = peak_mib if task.tasks == task.nodes else None
                since, host = self._first_start(started), ranks.host()
                told = Progress(task.attempt, host, since, task.memory_mib, known)
                told.save(self._scratch / PROGRESS)

        try:
            report(None)
            command, env = self._prepare(replica)
            started = time.time() if replica else started  # its wait for the others does not count
            supervisor.count_from(self._first_start(time.time()))
            with self._streams(rank, supervisor) as streams, gauge.sampling(report):
                code, problem = supervisor.run([*wrapper, *command], env, self._work, streams)
        except (OSError, world.WorldError) as error:
            code, problem = AGENT_FAILED, str(error)

        cause = supervisor.cause
        if not cause and gauge.ran_out(code, task.memory_mib):
            cause, problem = Cause.MEMORY, "it ran out of memory. Ask for more with --memory."
        if cause == Cause.TIME and not task.checkpoint:
            problem = f"stopped at its time limit of {task.time_s} s. Ask for more with --time."
        record = self._exit(rank, code, problem, started)
        record = replace(record, cause=cause, peak_memory_mib=gauge.peak_mib or None)
        if replica:
            record.save(self._folder(rank) / EXIT_RECORD)
            verdict = replica.part(record)
            if rank == 0 or task.is_apart:
                self._record(verdict)
            return 0  # the leader stops the others, with time for their handlers
        self._record(record)
        # Slurm kills the other tasks when one fails, and they may be saving their checkpoints.
        return 0 if task.checkpoint and supervisor.cause else code

    def close(self, is_stopping: bool, speaks_for_unit: bool = True) -> None:
        task, record, has_advanced = self._task, self._summary(), False
        try:
            has_advanced = self._gather()
        except OSError as error:
            warn(problem := f"the outputs cannot be gathered: {error}")
            code = record.exit_code or AGENT_FAILED
            record = replace(record, exit_code=code, problem=problem, cause=None)

        total, done, results = task.repeats, self._number + 1, self._scratch / RESULTS
        if total > 1:
            if speaks_for_unit:
                record.save(self._results / EXIT_RECORD)
            if record.succeeded and done < total and not is_stopping:
                self._clear()
                return
            cause = record.problem or (f"exit code {record.exit_code}" if record.exit_code else "")
            told = f"repeat {self._number} failed: {cause}" if cause else None
            cut = f"it was stopped after {done} of {total} repeats" if done < total else None
            record = replace(record, problem=told or cut, started=self._first_start(record.started))
        self.ending = restarts.judged(task, record, results, has_advanced)
        if speaks_for_unit:
            self.ending.save(results / EXIT_RECORD)
        if task.has_baggage:
            restarts.pack(self.ending, results)

    def _prepare(self, replica: Replica | None) -> tuple[list[str], dict[str, str]]:
        task, env = self._task, {REPEAT_VARIABLE: str(self._number), **ranks.pmix()}
        command = task.command
        own: dict[str, str] = {}
        if replica:  # first, so that the others learn at once of a node that does not fit
            command, own = replica.meet(self._number, self._notes / "meeting")
        elif task.tasks > 1:
            env.update(ranks.variables(task, *json.loads(self._noted("meeting"))))
        env.update(world.prepare(task, self._scratch, self._work, self._submitted))
        return command, {**env, **own}

    def _recover(self, is_restart: bool) -> None:
        if is_restart:
            warn(f"{ATTEMPT_NOTICE.format(self._task.attempt)} on {ranks.host()}")
        self._gather()  # if the last attempt was killed before it could
        self._clear()
        restarts.recover(self._task, self._scratch / RESULTS, self._submitted)

    def _streams(self, rank: int, supervisor: Supervisor) -> ContextManager[list[int | None]]:
        if wanted := self._task.terminal:
            return terminal.opened(
                wanted, self._scratch, lambda: supervisor.is_stopping, supervisor.forward
            )
        # A lone task's logs are the unit's own.
        task = self._task
        is_lone = task.tasks * task.repeats == 1 and not task.roles
        echo = rank == 0 or task.is_apart or not task.roles
        return logs.copied(None if is_lone else self._folder(rank), echo)

    def _gather(self) -> bool:
        """Tells whether the checkpoint has changed."""
        if not (self._notes / "before").exists():
            return False
        before = json.loads(self._noted("before"))
        has_advanced = outputs.has_changed(self._work, self._task.checkpoint, before)
        replaced = self._results / attempt_folder(self._task.attempt - 1) / OUTPUTS
        outputs.gather(self._work, self._task, before, self._results / OUTPUTS, replaced)
        (self._notes / "before").unlink()
        return has_advanced

    def _summary(self) -> Exit:
        """The first task to fail is the cause: the others were stopped because of it."""
        found = [Exit.load(self._record_path(rank)) for rank in range(self._witnesses)]
        records = sorted(filter(None, found), key=lambda record: record.ended)
        failed = [record for record in records if not record.succeeded]
        if not failed and None in found:
            rank = found.index(None)
            name = self._task.name_of(rank) if self._task.roles else f"task {rank}"
            silent = f"{name} ended without an exit record"
            return self._exit(rank, AGENT_FAILED, silent, time.time())
        chosen = (failed or [each for each in records if each.cause] or records[-1:])[0]
        if failed and len(found) > 1:
            cause = chosen.problem or f"exit code {chosen.exit_code}"
            chosen = replace(chosen, problem=f"task {chosen.task} on {chosen.host}: {cause}")
        peaks: Counter[str] = Counter()
        for each in records:
            peaks[each.host] += each.peak_memory_mib or 0
        return replace(
            chosen,
            started=min(each.started for each in records),
            ended=records[-1].ended,
            peak_memory_mib=max(peaks.values()) or None,
        )

    def _record(self, record: Exit) -> None:
        if record.problem:
            warn(record.problem)
        self._record_path(record.task).parent.mkdir(parents=True, exist_ok=True)
        record.save(self._record_path(record.task))

    def _exit(self, rank: int, code: int, problem: str | None, started: float) -> Exit:
        times = (started, time.time())
        task, host = self._task, ranks.host()
        record = Exit(task.unit, task.attempt, code, problem, host, *times, self._number, rank)
        return replace(record, memory_mib=task.memory_mib)

    def _record_path(self, rank: int) -> Path:
        """A lone task's record is the repeat's, which must not be seen before the outputs are."""
        folder = self._results / self._task.name_of(rank) if self._witnesses > 1 else self._notes
        return folder / EXIT_RECORD

    def _folder(self, rank: int) -> Path:
        is_named = self._task.tasks > 1 or self._task.roles
        folder = self._results / (self._task.name_of(rank) if is_named else "")
        folder.mkdir(exist_ok=True)
        return folder

    def _first_start(self, own: float) -> float:
        return float(self._noted("started")) if self._number else own

    def _note(self, name: str, value: object) -> None:
        (self._notes / name).write_text(json.dumps(value))

    def _noted(self, name: str) -> str:
        return (self._notes / name).read_text()

    def _clear(self) -> None:
        """The next repeat or attempt finds nothing that this one left."""
        notes = [self._notes / name for name in ("before", "meeting", EXIT_RECORD)]
        for path in (*notes, self._work, self._scratch / "home", self._scratch / PROGRESS):
            world.remove(path)
