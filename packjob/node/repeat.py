"""One repeat of a unit: a fresh working folder, its tasks' records, and its outputs."""

from __future__ import annotations

import json
import os
import tarfile
import time
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, ContextManager

from . import checkpoints, files, logs, memory, outputs, ranks, restarts, terminal, workspace, world
from .protocol import (
    AGENT_FAILED,
    ATTEMPT_NOTICE,
    EXIT_RECORD,
    HOME,
    JOB,
    OPENED,
    OUTPUTS,
    PROGRESS,
    REPEAT_VARIABLE,
    RESULTS,
    WORK,
    attempt_folder,
    warn,
)
from .records import Cause, Exit, Progress, summary
from .supervisor import Supervisor
from .task import Task

if TYPE_CHECKING:
    from .replica import Replica
    from .uploads import Uploader

# Held back from the job, so that its outputs can be gathered and recorded on a disk that it filled.
RESERVE_BYTES = 256 << 10


class Repeat:
    """Its three steps may be taken by different processes, so they meet only in files."""

    def __init__(
        self, task: Task, number: int, scratch: Path, submitted: Path, is_restart: bool
    ) -> None:
        self._task, self._number, self._scratch, self._submitted = task, number, scratch, submitted
        self._is_restart, self._gauge = is_restart, memory.Gauge()
        self._notes = scratch / "notes"
        self._results = scratch / RESULTS / (f"repeat-{number}" if task.repeats > 1 else "")
        # A group's leader has one record stand for all.
        self._witnesses = 1 if task.roles else task.tasks
        self.ending: Exit | None = None  # the unit's record, if it ends with this repeat

    def open(self) -> bool:
        task, started = self._task, time.time()
        try:
            if self._number == 0 and (self._is_restart or task.restarts):
                self._recover()
            # Made early, so that a scheduler never reports a crash as a missing output.
            (self._results / OUTPUTS).mkdir(parents=True, exist_ok=True)
            self._notes.mkdir(exist_ok=True)
            if self._number == 0:
                self._note("started", started)
            workspace.make(task, self._submitted, self._scratch)
            self._restore_checkpoint()
            (self._notes / "reserve").write_bytes(os.urandom(RESERVE_BYTES))
            self._note("before", outputs.survey(self._scratch))
            if self._witnesses > 1:
                self._note("meeting", ranks.meeting_place())
        except (OSError, tarfile.TarError, world.WorldError) as error:
            is_plain = isinstance(error, world.WorldError)
            problem = str(error) if is_plain else f"the working folder cannot be made: {error}"
            self._record(self._exit(0, AGENT_FAILED, problem, started))
            return False
        return True

    def run(
        self, rank: int, supervisor: Supervisor, wrapper: list[str], replica: Replica | None
    ) -> int:
        task, started, gauge = self._task, time.time(), self._gauge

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
            command, work = [*wrapper, *command], self._scratch / WORK
            with self._streams(rank, supervisor) as streams, gauge.sampling(
                report
            ), self._copying():
                code, problem = supervisor.run(command, env, work, streams)
        except (OSError, world.WorldError) as error:
            code, problem = AGENT_FAILED, str(error)

        files.remove(self._notes / "reserve")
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

    def close(self, is_stopping: bool, rank: int = 0) -> None:
        """`rank` is that of a replica with a scratch space of its own."""
        files.remove(self._notes / "reserve")
        task, record, speaks_for_unit = self._task, self._summary(), rank == 0
        gathering = self._gather()
        if gathering.failures:
            warn(problem := gathering.problem)
            record = replace(record, exit_code=record.exit_code or AGENT_FAILED, problem=problem)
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
        self.ending = restarts.judged(task, record, results, gathering.has_new_checkpoint)
        if speaks_for_unit:
            self.ending.save(results / EXIT_RECORD)
        if task.has_own_scratch:
            self._send_off(self.ending, gathering.leftovers, rank)

    def _send_off(self, record: Exit, leftovers: dict[str, Path], rank: int) -> None:
        """HTCondor transfers nothing from a job that it is stopping, or holds for its memory."""
        task, results = self._task, self._scratch / RESULTS
        uploader = self._uploader(rank)
        is_stopped = record.cause == Cause.SIGNAL or self._gauge.has_seen_a_kill
        if leftovers or is_stopped or uploader.has_folder_moved():
            folder = (self._results / OUTPUTS).relative_to(results)
            if uploader.send({f"{folder}/{n}": path for n, path in leftovers.items()}):
                for path in list(results.iterdir()):
                    if record.goes_on or path.name != EXIT_RECORD:
                        files.remove(path)
                return
        if not record.goes_on:
            restarts.note_times(task.checkpoint, results)
        if task.restarts or self._is_restart:
            restarts.pack(record, results)

    def _uploader(self, rank: int = 0) -> Uploader:
        # The agent is compiled at each start, which other schedulers' jobs are not to wait for.
        from .uploads import Uploader

        return Uploader(self._scratch, self._submitted, rank)

    def _copying(self) -> ContextManager[None]:
        if not (self._task.has_own_scratch and self._task.checkpoint):
            return nullcontext()
        from .periodic import PeriodicUpload

        return PeriodicUpload(self._scratch, self._task.checkpoint, self._uploader()).running()

    def _restore_checkpoint(self) -> None:
        names = self._task.checkpoint
        checkpoints.restore(self._scratch, names, self._results / OUTPUTS)
        if names and self._is_restart and not checkpoints.locations(self._scratch, names):
            warn(f"no checkpoint is left at {', '.join(names)}, so the job starts without one.")

    def _prepare(self, replica: Replica | None) -> tuple[list[str], dict[str, str]]:
        task, env = self._task, {REPEAT_VARIABLE: str(self._number), **ranks.pmix()}
        command = task.command
        own: dict[str, str] = {}
        if replica:  # first, so that the others learn at once of a node that does not fit
            command, own = replica.meet(self._number, self._notes / "meeting")
        elif task.tasks > 1:
            env.update(ranks.variables(task, *json.loads(self._noted("meeting"))))
        env.update(world.prepare(task, self._scratch, self._submitted))
        return command, {**env, **own}

    def _recover(self) -> None:
        task = self._task
        if self._is_restart:
            warn(f"{ATTEMPT_NOTICE.format(task.attempt)} on {ranks.host()}")
        if task.has_own_scratch and not task.restarts:
            self._uploader().keep_as(task.attempt - 1)
        # The last attempt may have been killed before it could gather its files.
        if (gathering := self._gather()).failures:
            raise world.WorldError(gathering.problem)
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

    def _gather(self) -> outputs.Gathering:
        gathering = outputs.Gathering(
            self._scratch,
            self._task,
            self._results / OUTPUTS,
            self._results / attempt_folder(self._task.attempt - 1) / OUTPUTS,
        )
        if (note := self._scratch / OPENED).exists():
            gathering.run(json.loads(note.read_text()))
            if not gathering.failures:
                note.unlink()
        return gathering

    def _summary(self) -> Exit:
        found = [Exit.load(self._record_path(rank)) for rank in range(self._witnesses)]
        records = list(filter(None, found))
        if None in found and not any(record.exit_code or record.problem for record in records):
            rank = found.index(None)
            name = self._task.name_of(rank) if self._task.roles else f"task {rank}"
            silent = f"{name} ended without an exit record"
            return self._exit(rank, AGENT_FAILED, silent, time.time())
        return summary(records, is_group=len(found) > 1)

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
        (draft := self._notes / f".{name}").write_text(json.dumps(value))
        draft.replace(self._notes / name)

    def _noted(self, name: str) -> str:
        return (self._notes / name).read_text()

    def _clear(self) -> None:
        """The next repeat or attempt finds nothing that this one left."""
        notes = [self._notes / name for name in ("meeting", EXIT_RECORD)]
        for path in (*notes, *(self._scratch / name for name in (JOB, HOME, PROGRESS))):
            files.remove(path)
