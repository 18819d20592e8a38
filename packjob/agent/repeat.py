"""Run one repeat of a unit: open it, run its tasks, and close it with an exit record."""

from __future__ import annotations

import tarfile
import time
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Callable, ContextManager

from . import files, restarts
from .errors import SetupError
from .process import cpus, job_environment, logs, python_startup, ranks, terminal
from .process.monitor import Monitor
from .process.supervisor import Supervisor
from .protocol import (
    AGENT_FAILED,
    ATTEMPT_NOTICE,
    EXIT_RECORD,
    OUTPUTS,
    REPEAT_VARIABLE,
    RESULTS,
    STDOUT,
    WORK,
    warn,
)
from .records import Cause, Exit, summary, with_earlier_repeats
from .storage.scratch import Scratch
from .task import Task

if TYPE_CHECKING:
    from .roles.replica import Replica
    from .uploads.transfer import Transfer


class Repeat:
    """One repeat. Different processes may take its three steps, so they share only files."""

    def __init__(
        self, task: Task, number: int, scratch: Path, submitted: Path, is_restart: bool
    ) -> None:
        self._task, self._number, self._submitted = task, number, submitted
        self._scratch = Scratch(scratch, task, number)
        self._is_restart, self._monitor = is_restart, Monitor(task, scratch, submitted)
        self._transfer: Transfer | None = None
        if task.has_node_scratch:
            # Imported late: each import delays the start, and only HTCondor needs this.
            from .uploads import transfer

            self._transfer = transfer.Transfer(task, scratch, submitted, is_restart)
        # With roles, the leader writes one record for the whole group.
        self._record_count = 1 if task.roles else task.tasks
        self.unit_record: Exit | None = None  # set if the unit ends with this repeat

    def open(self) -> bool:
        """Make the working folder, and return whether that succeeded."""
        task, started = self._task, time.time()
        try:
            if self._number == 0 and (self._is_restart or task.restarts):
                self._recover()
            self._scratch.make_folders()
            if self._number == 0:
                self._scratch.save_state("started", started)
            python_startup.install(self._scratch.path)
            self._scratch.fill(self._submitted, self._is_restart)
            if self._record_count > 1:
                self._scratch.save_state("leader", ranks.master_address())
        except (OSError, tarfile.TarError, SetupError) as error:
            is_plain = isinstance(error, SetupError)
            problem = str(error) if is_plain else f"the working folder cannot be made: {error}"
            self._record(self._exit(0, AGENT_FAILED, problem, started))
            return False
        return True

    def run(
        self, rank: int, supervisor: Supervisor, wrapper: list[str], replica: Replica | None
    ) -> int:
        """Run one task's command, record how it ended, and return the code to exit with."""
        task, started, monitor = self._task, time.time(), self._monitor
        try:
            if rank == 0:
                monitor.report_from(self._first_start(started))
            command, env = self._prepare(replica)
            started = time.time() if replica else started  # waiting for the group is not run time
            if replica and rank == 0:
                monitor.report_from(self._first_start(started))
            supervisor.count_from(self._first_start(time.time()))
            with ExitStack() as stack:
                streams = stack.enter_context(self._streams(rank, supervisor))
                stack.enter_context(monitor.sampling(env))
                if self._transfer:
                    stack.enter_context(self._transfer.while_running())
                work = self._scratch.path / WORK
                code, problem = supervisor.run([*wrapper, *command], env, work, streams)
        except (OSError, SetupError) as error:
            code, problem = AGENT_FAILED, str(error)

        self._scratch.release_reserve()
        cause = supervisor.cause
        if not cause and monitor.memory.ran_out_of_memory(code, task.memory_mib):
            cause, problem = Cause.MEMORY, "it ran out of memory. Ask for more with --memory."
        if cause == Cause.TIME and not task.checkpoint:
            problem = f"stopped at its time limit of {task.time_s} s. Ask for more with --time."
        record = monitor.added_to(replace(self._exit(rank, code, problem, started), cause=cause))
        if replica:
            record.save(self._folder(rank) / EXIT_RECORD)
            group_record = replica.finish(record)
            if rank == 0 or task.has_separate_jobs:
                self._record(group_record)
            return 0  # the leader stops the others itself, and lets their handlers run
        self._record(record)
        # Slurm kills the other tasks when one fails, and they may be saving their checkpoints.
        return 0 if task.checkpoint and supervisor.cause else code

    def close(self, is_stopping: Callable[[], bool], rank: int = 0) -> None:
        """Gather the outputs and write the exit record.

        `rank` is given by a replica that has its own scratch folder.
        """
        self._scratch.release_reserve()
        task, record, is_leader = self._task, self._summary(), rank == 0
        collector = self._scratch.gather(self._submitted)
        if collector.failures:
            warn(problem := collector.problem)
            record = replace(record, exit_code=record.exit_code or AGENT_FAILED, problem=problem)
        if not task.has_node_scratch:
            record = replace(record, outputs=files.stamp(self._scratch.results / OUTPUTS))
        if task.scores and is_leader and record.succeeded:
            from .metrics import scores  # imported late, since few jobs need it

            scores.save(task.scores, self._scratch.results, self._own_logs())
        total, done, results = task.repeats, self._number + 1, self._scratch.path / RESULTS
        if total > 1:
            if is_leader:
                record.save(self._scratch.results / EXIT_RECORD)
            so_far = self._scratch.state / "repeats.json"
            record = with_earlier_repeats(record, Exit.load(so_far) if self._number else None)
            if record.succeeded and done < total and not is_stopping():
                record.save(so_far)
                self._scratch.clear()
                return
            cause = record.problem or (f"exit code {record.exit_code}" if record.exit_code else "")
            failure = f"repeat {self._number} failed: {cause}" if cause else None
            cut = f"it was stopped after {done} of {total} repeats" if done < total else None
            record = replace(
                record, problem=failure or cut, started=self._first_start(record.started)
            )
        self.unit_record = restarts.decide(task, record, results, collector.has_new_checkpoint)
        if is_leader:
            self.unit_record.save(results / EXIT_RECORD)
        if self._transfer:
            is_at_risk = is_stopping() or self._monitor.memory.has_seen_oom_kill
            self._transfer.finish(self.unit_record, rank, collector.leftovers, is_at_risk)

    def _prepare(self, replica: Replica | None) -> tuple[list[str], dict[str, str]]:
        """Return the command and its environment."""
        task, env = self._task, {REPEAT_VARIABLE: str(self._number), **ranks.pmix()}
        command = task.command
        own: dict[str, str] = {}
        if replica:  # join first, so that the group learns at once if this node's checks fail
            command, own = replica.join(self._number, self._scratch.state / "leader")
        elif task.tasks > 1:
            env.update(ranks.variables(task, *self._scratch.load_state("leader")))
        else:
            env.update(ranks.of_single_task())
        env.update(ranks.layout(task))
        env.update(job_environment.prepare(task, self._scratch.path, self._submitted))
        env.update(own)
        return command, {**env, **cpus.defaults(task.cpus, env)}

    def _recover(self) -> None:
        """Set aside what the last attempt left in the scratch folder."""
        task = self._task
        if self._is_restart:
            warn(f"{ATTEMPT_NOTICE.format(task.attempt)} on {ranks.host()}")
        if self._transfer:
            self._transfer.keep_last_upload()
        # The last attempt may have been killed before it could gather its files.
        if (collector := self._scratch.gather(self._submitted)).failures:
            raise SetupError(collector.problem)
        self._scratch.clear()
        restarts.recover(task, self._scratch.path / RESULTS, self._submitted)

    def _streams(self, rank: int, supervisor: Supervisor) -> ContextManager[list[int | None]]:
        if wanted := self._task.terminal:
            return terminal.connect(
                wanted, self._scratch.path, lambda: supervisor.is_stopping, supervisor.forward
            )
        # A single task writes straight to the unit's logs.
        task = self._task
        is_single = task.tasks * task.repeats == 1 and not task.roles
        if is_single and any(task.scores.values()):  # the agent cannot read those logs
            return logs.tee(self._scratch.state)
        echo = rank == 0 or task.has_separate_jobs or not task.roles
        return logs.tee(None if is_single else self._folder(rank), echo)

    def _own_logs(self) -> list[Path]:
        """Return the agent's copies of the tasks' stdout, by rank."""
        folders = (self._scratch.results / self._task.name_of(n) for n in range(self._task.tasks))
        return list(
            filter(Path.exists, (each / STDOUT for each in (self._scratch.state, *folders)))
        )

    def _summary(self) -> Exit:
        found = [Exit.load(self._record_path(rank)) for rank in range(self._record_count)]
        records = list(filter(None, found))
        if None in found and not any(record.exit_code or record.problem for record in records):
            rank = found.index(None)
            name = self._task.name_of(rank) if self._task.roles else f"task {rank}"
            problem = f"{name} ended without an exit record"
            return self._exit(rank, AGENT_FAILED, problem, time.time())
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
        """Return where a task's record goes.

        A single task's stays out of the results until its outputs are gathered.
        """
        own = self._scratch.results / self._task.name_of(rank)
        return (own if self._record_count > 1 else self._scratch.state) / EXIT_RECORD

    def _folder(self, rank: int) -> Path:
        is_named = self._task.tasks > 1 or self._task.roles
        folder = self._scratch.results / (self._task.name_of(rank) if is_named else "")
        folder.mkdir(exist_ok=True)
        return folder

    def _first_start(self, own: float) -> float:
        """Return when the first repeat started."""
        return float(self._scratch.load_state("started")) if self._number else own
