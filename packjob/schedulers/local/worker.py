"""Runs one job on this machine: in the background for `submit`, in the foreground for `run`."""

import itertools
import os
import signal
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from packjob import folders, parallel
from packjob.errors import PackjobError
from packjob.node import protocol, world
from packjob.node.protocol import STDERR, STDOUT, Exit
from packjob.node.supervisor import FORWARDED
from packjob.runtimes import machine, runtime
from packjob.runtimes.runtime import Launch, Process, Sink
from packjob.sandbox.view import Bind
from packjob.schedulers.local import presence, slots
from packjob.schedulers.local.order import Order
from packjob.schedulers.scheduler import SUBMITTED
from packjob.store.cache import Cache
from packjob.store.oci import Image


def main(run: Path) -> None:
    presence.announce(run)
    if (run / presence.CANCELLED).exists():
        return
    cache, order = Cache(folders.cache()), Order.load(run)
    cpus = [f"cpu-{number}" for number in range(parallel.cpus())]
    wants = [(cpus, order.cpus), (machine.gpus(order.gpus, order.gpu_fit), order.gpus)]
    with slots.holding(cache.root / "slots" / socket.gethostname(), *wants) as (_, gpus):
        execute(run, order, cache, gpus)


def execute(
    run: Path, order: Order, cache: Cache, gpus: list[str], echo: bool = False, log: bool = True
) -> None:
    """`echo` shows the job's output here."""
    (run / presence.STARTED).touch()
    scratch = run / "scratch"
    scratch.mkdir()
    files = [Bind((run / SUBMITTED / n).resolve(), f"{runtime.FILES}/{n}") for n in order.files]
    mounts = [Bind(Path(mount.source), mount.target, mount.writable) for mount in order.mounts]
    launch = Launch(
        unit=order.unit,
        image=Image.load(cache, order.image),
        command=[protocol.PYTHON, *protocol.agent_arguments(runtime.FILES)],
        env=machine.variables(order.pass_env) | {"CUDA_VISIBLE_DEVICES": ",".join(gpus)},
        scratch=scratch,
        binds=[*files, *(b for b in machine.trust() if not _covered(b, mounts)), *mounts],
        gpus=gpus,
        shared_memory_mib=order.shared_memory_mib,
    )
    results, runner = scratch / protocol.RESULTS, runtime.find(order.runtime, cache)
    record: Exit | None = None
    with ExitStack() as stack:
        stdout, stderr = (
            _sink(stack.enter_context(path.open("ab", 0)), own.buffer if echo else None)
            for name, own in ((STDOUT, sys.stdout), (STDERR, sys.stderr))
            for path in [run / name if log else Path(os.devnull)]
        )
        relay = stack.enter_context(_relaying())
        for restarts in itertools.count():
            counted = replace(launch, env=launch.env | {protocol.RESTARTS_VARIABLE: str(restarts)})
            relay.connect(process := runner.start(counted))
            process.wait(stdout, stderr)
            last, record = record, Exit.load(results / protocol.EXIT_RECORD)
            if relay.was_signalled or not record or not record.goes_on or record == last:
                break
    (run / SUBMITTED / protocol.SECRETS).unlink(missing_ok=True)
    if record:  # without one the scratch folder stays: it may hold all that the job made
        _deliver(scratch, run)


def _deliver(scratch: Path, run: Path) -> None:
    """What the user has fetched already stays, and `packjob fetch` merges the rest in."""
    results = scratch / protocol.RESULTS
    for path in list(results.iterdir()):
        if not (run / path.name).exists():
            path.rename(run / path.name)
    for path in set(scratch.iterdir()) - {results}:
        world.remove(path)
    with suppress(OSError):
        results.rmdir()
        scratch.rmdir()


def _covered(bind: Bind, mounts: list[Bind]) -> bool:
    return any(Path(bind.target).is_relative_to(mount.target) for mount in mounts)


def _sink(log: BinaryIO, terminal: BinaryIO | None) -> Sink:
    def write(data: bytes) -> None:
        log.write(data)
        if terminal:
            with suppress(OSError):  # the job goes on when a pager is closed
                terminal.write(data)
                terminal.flush()

    return write


class _Relay:
    """Passes signals on to a job. One that comes while the job is starting is held until then."""

    def __init__(self) -> None:
        self.was_signalled = False
        self._held: list[int] = []
        self._deliver: Callable[[int], None] = self._held.append

    def __call__(self, number: int, _frame: object) -> None:
        self.was_signalled |= number not in (signal.SIGUSR1, signal.SIGUSR2)
        self._deliver(number)

    def connect(self, process: Process) -> None:
        self._deliver = process.signal
        while self._held:
            process.signal(self._held.pop(0))


@contextmanager
def _relaying() -> Iterator[_Relay]:
    relay = _Relay()
    # A signal that is being ignored, as under nohup, stays so.
    heeded = [number for number in FORWARDED if signal.getsignal(number) != signal.SIG_IGN]
    before = {number: signal.signal(number, relay) for number in heeded}
    try:
        yield relay
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


if __name__ == "__main__":
    try:
        main(Path(sys.argv[1]))
    except (PackjobError, OSError) as error:
        sys.exit(f"packjob: {error}")
