"""Runs one job on this machine: in the background for `submit`, in the foreground for `run`."""

import shutil
import signal
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from packjob import folders, parallel
from packjob.errors import PackjobError
from packjob.node import protocol
from packjob.node.protocol import STDERR, STDOUT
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
    cache, order = Cache(folders.cache()), Order.load(run)
    cpus = [f"cpu-{number}" for number in range(parallel.cpus())]
    wants = [(cpus, order.cpus), (machine.gpus(order.gpus, order.gpu_fit), order.gpus)]
    with slots.holding(cache.root / "slots" / socket.gethostname(), *wants) as (_, gpus):
        execute(run, order, cache, gpus)


def execute(run: Path, order: Order, cache: Cache, gpus: list[str], echo: bool = False) -> None:
    """`echo` shows the job's output here too, besides logging it."""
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
    with ExitStack() as stack:
        stdout, stderr = (
            _sink(stack.enter_context((run / name).open("ab", 0)), own.buffer if echo else None)
            for name, own in ((STDOUT, sys.stdout), (STDERR, sys.stderr))
        )
        relay = stack.enter_context(_relaying())
        relay.connect(process := runtime.find(order.runtime, cache).start(launch))
        process.wait(stdout, stderr)

    # Without an exit record the scratch folder stays: it may hold all that the job made.
    results = scratch / protocol.RESULTS
    if (results / protocol.EXIT_RECORD).exists():
        for path in list(results.iterdir()):
            path.rename(run / path.name)
        shutil.rmtree(scratch, ignore_errors=True)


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
        self._held: list[int] = []
        self._deliver: Callable[[int], None] = self._held.append

    def __call__(self, number: int, _frame: object) -> None:
        self._deliver(number)

    def connect(self, process: Process) -> None:
        self._deliver = process.signal
        for number in self._held:
            process.signal(number)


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
