"""Choose the one task of a run to attach to, and connect to its agent."""

import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from packjob import progress
from packjob.agent.attach.connection import Channel, Connection
from packjob.agent.protocol import SHELL_LISTENER
from packjob.backends.job_status import State
from packjob.errors import InputError, PackjobError
from packjob.runs import backoff
from packjob.runs.run import Run
from packjob.runs.unit import MAX_SUGGESTED, Phase, UnitStatus, tally
from packjob.transport import process

# How long a job that has its image may take to unpack its inputs and to start its command.
START_TIMEOUT_S = 600
ENDING_S = 60

_SCRIPT = Path(__file__).with_name("connect.sh")


@dataclass(frozen=True)
class Target:
    run: Run  # with one unit selected
    rank: int = 0
    is_shell: bool = False  # whether the job waits for this connection, and ends with it

    @classmethod
    def choose(cls, run: Run, task: str | None) -> Self:
        """Take the only selected unit that is running, and its first task unless one is named."""
        units = run.status()
        running = [unit for unit in units if unit.state == State.RUNNING]
        if not running:
            raise _not_running(run, units)
        if len(running) > 1:
            names = ", ".join(unit.name for unit in running[:MAX_SUGGESTED])
            flags = "--step or --unit" if run.graph else "--unit"
            raise InputError(
                f"{len(running)} units of run {run.path.name} are running. Choose one with "
                f"{flags}: {names}{', ...' * (len(running) > MAX_SUGGESTED)}"
            )
        rank = 0 if task is None else running[0].run_unit.rank_of(task)
        return cls(run.select([running[0].name]), rank)

    @property
    def has_own_network(self) -> bool:
        """Only Docker gives a job one, and replicas may need their node's to reach each other."""
        return self.run.record.runtime == "docker" and not self.run.units[0].planned.roles

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        """Wait for the task's command to start, and yield a connection to its agent."""
        listener = SHELL_LISTENER if self.is_shell else str(self.rank)
        deadline, has_said = time.monotonic() + START_TIMEOUT_S, False
        for _ in backoff.ticks(0.1):
            with self._exec(listener) as session:
                if (answer := session.stdout.readline().strip()) == b"ready":
                    connection = Connection(session.stdout.read1, session.stdin)
                    try:
                        yield connection
                    finally:
                        connection.close()
                    connection.drain(START_TIMEOUT_S)
                    return
            if answer == b"older":
                raise PackjobError(
                    f"run {self.run.path.name} was started by an older packjob, whose jobs cannot "
                    "be attached to. Submit it again, or use `packjob logs` and `fetch`."
                )
            if not has_said and not self.is_shell:
                progress.say("Waiting for the job's command to start.")
            has_said = True
            if self._await_image():
                deadline = time.monotonic() + START_TIMEOUT_S
            if answer != b"absent" or time.monotonic() > deadline:
                break
        cause = "its command is not running" if answer == b"absent" else session.cause
        raise PackjobError(f"the job does not answer: {cause}. See `packjob logs`.")

    def check_ended(self, channel: Channel) -> None:
        """Raise an error unless a channel has closed because the job's command has ended."""
        if channel.result:
            return
        # A scheduler that stops a job may kill the connection first.
        progress.say("The connection has closed. Asking whether the job has ended.")
        deadline = time.monotonic() + ENDING_S
        units = self.run.follow(lambda it: it.state != State.RUNNING or time.monotonic() > deadline)
        if units[0].state == State.RUNNING:
            raise PackjobError("the connection was lost, and the job is still running. Try again.")

    def _await_image(self) -> bool:
        """Return whether the node was still unpacking it. Raise an error if the job has ended."""
        phases: list[Phase | None] = []
        units = self.run.follow(
            lambda unit: unit.phase != Phase.UNPACKING, lambda found: phases.append(found[0].phase)
        )
        if units[0].state != State.RUNNING:
            raise _not_running(self.run, units)
        return Phase.UNPACKING in phases

    @contextmanager
    def _exec(self, listener: str) -> Iterator[process.Session]:
        run, planned = self.run, self.run.units[0].planned
        folder, handle = run.handle(run.units[0])
        member = self.rank if planned.roles else self.rank // planned.resources.tasks_per_node
        command = run.backend.exec_command(folder, replace(handle, rank=self.rank, member=member))
        script = process.script(_SCRIPT.read_text(), listener, secrets.token_hex(8))
        is_over = False
        try:
            with run.transport.exec_in_job(folder, command, script) as session:
                yield session
                is_over = True
        except PackjobError:
            # When HTCondor stops a job, the session ends with the exit code of a failed ssh.
            if not is_over:
                raise


class NotRunningError(PackjobError):
    """Reports that a job has not started, or has ended."""


def _not_running(run: Run, units: list[UnitStatus]) -> NotRunningError:
    name = run.path.name
    if all(unit.state.is_final for unit in units):
        remedy = f"`packjob fetch {name}` gets its files, and `packjob shell` opens a new job."
    else:
        remedy = f"Try again once it runs. `packjob why {name}` says what it waits for."
    thing = f"unit {units[0].name} of run" if len(units) == 1 and run.is_sweep else "run"
    return NotRunningError(f"{thing} {name} is not running ({tally(units)}). {remedy}")
