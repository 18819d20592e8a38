"""Run a job whose command the user is connected to: a shell, or Jupyter."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from packjob import progress
from packjob.agent.attach.connection import Connection
from packjob.backends.base import ForegroundJob
from packjob.backends.job_status import State
from packjob.errors import PackjobError
from packjob.runs.attach.console import Console
from packjob.runs.attach.target import NotRunningError, Target
from packjob.runs.run import Run
from packjob.spec.plan import Plan

# Opens the channel of the job's command, and returns when that has closed.
Client = Callable[[Connection, Console], None]


def as_shell(plan: Plan, env: dict[str, str]) -> Plan:
    """Reduce a plan to one task that is started once and keeps all of its files."""
    unit = plan.units[0]
    if len(plan.units) > 1:
        progress.say(f"The job has the environment of {unit.name}. --var chooses another unit.")
    asked = replace(unit.resources, nodes=1, tasks_per_node=1)
    unit = replace(unit, env=env | unit.env, resources=asked, repeat=1)
    return replace(plan, units=[unit], outputs=None, checkpoint=[], retries=0, is_shell=True)


def join(connection: Connection, console: Console) -> None:
    """Be the client of a shell."""
    channel = connection.open(shell=True)
    with suppress(BrokenPipeError):  # a pager was closed
        console.join(channel)


def enter(run: Run, client: Client) -> None:
    """Connect to a submitted job once it runs, and return when it has ended."""
    try:
        progress.say(f"Waiting for job {run.record.batches[0].job_id} to start. Ctrl-C cancels it.")
        if run.follow(lambda unit: unit.state != State.QUEUED)[0].state == State.RUNNING:
            _connect(run, client)
        if (last := run.follow(lambda unit: unit.state != State.RUNNING)[0]).state == State.HELD:
            raise PackjobError(f"the job was held, and is removed: {last.detail}")
    finally:
        run.cancel()  # or the job would keep its node after the user has left


def _connect(run: Run, client: Client) -> None:
    is_connected = False
    try:
        with Target(run, is_shell=True).connect() as connection:
            is_connected = True
            client(connection, Console())
    except NotRunningError:
        return  # the job failed as it started, and its record says why
    except KeyboardInterrupt:
        if not is_connected:
            raise
        progress.say("Waiting for the job to end and to keep its files. Ctrl-C cancels it.")


def run_here(job: ForegroundJob, client: Client) -> Run:
    """Run a job in this process. Its agent inherits the connection as stdin and stdout."""
    (stdin, to_agent), (from_agent, stdout) = os.pipe(), os.pipe()
    console = Console(os.dup(0), os.dup(1))

    def serve(source: int, output: int) -> None:
        with open(source, "rb", 0) as file:
            connection = Connection(file.read, os.fdopen(output, "wb"))
            try:
                client(connection, console)
            finally:
                connection.close()

    with ThreadPoolExecutor(1) as pool:
        with _replaced({0: stdin, 1: stdout}):
            served = pool.submit(serve, from_agent, to_agent)
            ended = job.run(True, False)
        served.result()
    return Run(Path(ended))


@contextmanager
def _replaced(descriptors: dict[int, int]) -> Iterator[None]:
    with ExitStack() as stack:
        for number, other in descriptors.items():
            stack.callback(os.close, earlier := os.dup(number))
            stack.callback(os.dup2, earlier, number)
            os.dup2(other, number)
            os.close(other)
        yield
