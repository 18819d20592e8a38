"""Works off a batch: in the background for `submit`, and in the foreground for `run`."""

import multiprocessing
import os
import socket
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr
from multiprocessing import connection
from pathlib import Path

from packjob import folders, parallel, progress
from packjob.agent.protocol import SECRETS, STDERR
from packjob.backends.job_template import SUBMITTED
from packjob.backends.local import pid_lock, slots, worker
from packjob.backends.local.local_job import Entry, LocalBatch, LocalJob
from packjob.errors import PackjobError
from packjob.runtimes import machine
from packjob.store.cache import Cache


def in_turn(batch: Path, cache: Cache, echo: bool, log: bool) -> Path:
    """One unit after another, without waiting for free CPUs. Gives the batch's path by then."""
    before = os.open(".", os.O_RDONLY)
    try:
        _in_turn(_entered(batch), cache, echo, log)
        return Path.cwd()
    finally:
        os.fchdir(before)
        os.close(before)


def _entered(batch: Path) -> Path:
    """A relative path stays right when the project is renamed."""
    os.chdir(batch)
    return Path()


def _in_turn(batch: Path, cache: Cache, echo: bool, log: bool) -> None:
    """A signal stops all units."""
    for entry in LocalBatch.load(batch).entries(batch):
        if _is_wanted(batch, entry):
            with ExitStack() as stack:
                if entry.desk != batch:
                    progress.say(f"Running {entry.name}")
                    lock = stack.enter_context(pid_lock.claim(entry.desk))
                    stack.enter_context(pid_lock.cleared_after(lock))
                    pid_lock.write_pid(entry.desk, os.getpid())
                names, count = _gpus(entry.order)
                was_signalled = worker.execute(entry, cache, names[:count], echo, log)
                if was_signalled and entry.desk != batch and _is_wanted(batch, entry):
                    for folder in (entry.desk, batch):
                        (folder / pid_lock.CANCELLED).touch()
    (batch / SUBMITTED / SECRETS).unlink(missing_ok=True)


def main(batch: Path) -> None:
    """As many at once as there is room for, each in a process that inherits its slots."""
    cache, orders = Cache(folders.cache()), LocalBatch.load(batch)
    cpus = [f"cpu-{number}" for number in range(parallel.cpus())]
    forking = multiprocessing.get_context("fork")
    for entry in filter(lambda each: _is_wanted(batch, each), orders.entries(batch)):
        while len(busy := forking.active_children()) == orders.at_once:
            connection.wait([each.sentinel for each in busy])
        asked = min(sum(need.cpus for need in entry.order.tasks), len(cpus))
        wants = [(cpus, asked), _gpus(entry.order)]
        with (
            slots.holding(cache.root / "slots" / socket.gethostname(), *wants) as (_, gpus),
            _seated(batch, entry),
        ):
            if entry.desk == batch:
                _work(batch, entry, cache, gpus)
            else:
                forking.Process(target=_work, args=(batch, entry, cache, gpus)).start()
    for child in forking.active_children():
        child.join()
    (batch / SUBMITTED / SECRETS).unlink(missing_ok=True)


def _work(batch: Path, entry: Entry, cache: Cache, gpus: list[str]) -> None:
    pid_lock.write_pid(entry.desk, os.getpid())
    if _is_wanted(batch, entry):
        entry.folder.mkdir(parents=True, exist_ok=True)
        with (entry.folder / STDERR).open("a") as log, redirect_stderr(log), _reporting():
            worker.execute(entry, cache, gpus)


@contextmanager
def _seated(batch: Path, entry: Entry) -> Iterator[None]:
    if entry.desk == batch:  # which is claimed already
        yield
        return
    with pid_lock.claim(entry.desk):
        yield


def _is_wanted(batch: Path, entry: Entry) -> bool:
    return not any((folder / pid_lock.CANCELLED).exists() for folder in (batch, entry.desk))


def _gpus(order: LocalJob) -> tuple[list[str], int]:
    """Those that would do, and how many it needs."""
    count = sum(need.gpus for need in order.tasks)
    fit = next((need.gpu_fit for need in order.tasks if need.gpu_fit), None)
    return machine.gpus(count, fit), count


@contextmanager
def _reporting() -> Iterator[None]:
    try:
        yield
    except (PackjobError, OSError) as error:
        progress.say(f"packjob: {error}")


if __name__ == "__main__":
    with progress.reporting(progress.StderrReporter()), _reporting():
        main(_entered(Path(sys.argv[1])))
