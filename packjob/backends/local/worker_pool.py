"""Run the units of a batch: in the background for `submit`, in the foreground for `run`."""

import multiprocessing
import os
import socket
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, redirect_stderr
from multiprocessing import connection
from pathlib import Path

from packjob import folders, parallel, progress
from packjob.agent.protocol import SECRETS, STDERR
from packjob.backends.job_template import SUBMITTED
from packjob.backends.local import pid_lock, readiness, slots, worker
from packjob.backends.local.local_job import LocalBatch, LocalJob, LocalUnit
from packjob.errors import PackjobError
from packjob.runtimes import machine
from packjob.store.cache import Cache


def run_in_foreground(batches: Sequence[Path], cache: Cache, echo: bool, log: bool) -> Path:
    """Run the units one by one, without waiting for free CPUs.

    Return the last batch's path, which changes if the project is renamed meanwhile.
    """
    before = os.open(".", os.O_RDONLY)
    try:
        here, is_stopped = _enter(batches[0]), False
        for batch in batches:
            if batch != batches[0]:
                _enter(Path("..", batch.name))
            if is_stopped:
                (here / pid_lock.CANCELLED).touch()
            _run_sequentially(here, cache, echo, log)
            is_stopped = (here / pid_lock.CANCELLED).exists()
        return Path.cwd()
    finally:
        os.fchdir(before)
        os.close(before)


def _enter(batch: Path) -> Path:
    """Change into the batch's folder and return a relative path, which survives a rename."""
    os.chdir(batch)
    return Path()


def _run_sequentially(batch: Path, cache: Cache, echo: bool, log: bool) -> None:
    """Run each unit that is not cancelled. A signal cancels the rest."""
    for unit in readiness.ready_units(batch, LocalBatch.load(batch)):
        if _is_wanted(batch, unit):
            with ExitStack() as stack:
                if unit.state_folder != batch:
                    progress.say(f"Running {unit.name}")
                    lock = stack.enter_context(pid_lock.claim(unit.state_folder))
                    stack.enter_context(pid_lock.cleared_after(lock))
                    pid_lock.write_pid(unit.state_folder, os.getpid())
                names, count = _gpus(unit.job)
                was_signalled = worker.execute(unit, cache, names[:count], echo, log)
                if was_signalled and unit.state_folder != batch and _is_wanted(batch, unit):
                    for folder in (unit.state_folder, batch):
                        (folder / pid_lock.CANCELLED).touch()
    (batch / SUBMITTED / SECRETS).unlink(missing_ok=True)


def main(batch: Path) -> None:
    """Run as many units at once as there are slots for. Each one's process inherits its slots."""
    cache, config = Cache(folders.cache()), LocalBatch.load(batch)
    cpus = [f"cpu-{number}" for number in range(parallel.cpus())]
    forking = multiprocessing.get_context("fork")
    for unit in filter(lambda each: _is_wanted(batch, each), readiness.ready_units(batch, config)):
        while len(busy := forking.active_children()) == config.at_once:
            connection.wait([each.sentinel for each in busy])
        asked = min(sum(task.cpus for task in unit.job.tasks), len(cpus))
        requests = [(cpus, asked), _gpus(unit.job)]
        with (
            slots.holding(cache.root / "slots" / socket.gethostname(), *requests) as (_, gpus),
            _locked(batch, unit),
        ):
            if unit.state_folder == batch:
                _run_unit(batch, unit, cache, gpus)
            else:
                forking.Process(target=_run_unit, args=(batch, unit, cache, gpus)).start()
    for child in forking.active_children():
        child.join()
    (batch / SUBMITTED / SECRETS).unlink(missing_ok=True)


def _run_unit(batch: Path, unit: LocalUnit, cache: Cache, gpus: list[str]) -> None:
    pid_lock.write_pid(unit.state_folder, os.getpid())
    if _is_wanted(batch, unit):
        unit.folder.mkdir(parents=True, exist_ok=True)
        with (unit.folder / STDERR).open("a") as log, redirect_stderr(log), _reporting():
            worker.execute(unit, cache, gpus)


@contextmanager
def _locked(batch: Path, unit: LocalUnit) -> Iterator[None]:
    if unit.state_folder == batch:  # its lock is held already
        yield
        return
    with pid_lock.claim(unit.state_folder):
        yield


def _is_wanted(batch: Path, unit: LocalUnit) -> bool:
    return not any((folder / pid_lock.CANCELLED).exists() for folder in (batch, unit.state_folder))


def _gpus(job: LocalJob) -> tuple[list[str], int]:
    """Return the GPUs that suit a job, and how many it needs."""
    count = sum(task.gpus for task in job.tasks)
    fit = next((task.gpu_fit for task in job.tasks if task.gpu_fit), None)
    return machine.gpus(count, fit), count


@contextmanager
def _reporting() -> Iterator[None]:
    try:
        yield
    except (PackjobError, OSError) as error:
        progress.say(f"packjob: {error}")


if __name__ == "__main__":
    with progress.reporting(progress.StderrReporter()), _reporting():
        main(_enter(Path(sys.argv[1])))
