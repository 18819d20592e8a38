"""Runs one unit on this machine."""

import itertools
import os
import signal
import sys
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import BinaryIO

from packjob import atomic
from packjob.agent import protocol, steps
from packjob.agent.protocol import STDERR, STDOUT
from packjob.agent.records import Exit
from packjob.agent.storage import outputs
from packjob.backends.job_template import SUBMITTED
from packjob.backends.local import pid_lock
from packjob.backends.local.local_job import Entry
from packjob.backends.local.relay import Relay, relaying
from packjob.build.sandbox.view import Bind
from packjob.runtimes import machine, runtime
from packjob.runtimes.runtime import Launch, Process, Sink
from packjob.store.cache import Cache
from packjob.store.oci import Image


def execute(
    entry: Entry, cache: Cache, gpus: list[str], echo: bool = False, log: bool = True
) -> bool:
    """`echo` shows the job's output here. Tells whether a signal asked it to stop."""
    order, folder = entry.order, entry.folder
    (entry.desk / pid_lock.STARTED).touch()
    (scratch := folder / "scratch").mkdir(parents=True)
    if order.way_back:
        atomic.link(folder / SUBMITTED, order.way_back)
    runner = runtime.find(order.runtime, cache)
    record_file = scratch / protocol.RESULTS / protocol.EXIT_RECORD
    with ExitStack() as stack:
        sinks = [
            _sink(stack.enter_context(path.open("ab", 0)), own.buffer if echo else None)
            for name, own in ((STDOUT, sys.stdout), (STDERR, sys.stderr))
            for path in [folder / name if log else Path(os.devnull)]
        ]
        relay = stack.enter_context(relaying())

        def step(verb: str, env: dict[str, str]) -> None:
            launches = _launches(entry, cache, gpus, verb, env)
            _run_all(map(runner.start, launches if verb == "run" else launches[:1]), relay, sinks)

        if len(order.tasks) > 1:
            steps.run_repeats(order.repeats, scratch, step, lambda: relay.was_signalled)
        else:  # its agent does the repeats itself, and may ask for another attempt
            for restarts in itertools.count():
                last = Exit.load(record_file)
                step("run", {protocol.RESTARTS_VARIABLE: str(restarts)})
                record = Exit.load(record_file)
                if relay.was_signalled or not record or record == last or not record.goes_on:
                    break
    if Exit.load(record_file):  # or else the scratch folder may hold all that the job made
        outputs.deliver(scratch, folder)
    return relay.was_signalled


def _launches(
    entry: Entry, cache: Cache, gpus: list[str], verb: str, env: dict[str, str]
) -> list[Launch]:
    order, submitted, free = entry.order, entry.folder / SUBMITTED, iter(gpus)
    files = [Bind((submitted / name).resolve(), f"{runtime.FILES}/{name}") for name in order.files]
    mounts = [Bind(Path(mount.source), mount.target, mount.writable) for mount in order.mounts]
    image, env = Image.load(cache, order.image), machine.variables(order.pass_env) | env
    return [
        Launch(
            unit=entry.name,
            image=image,
            command=[protocol.PYTHON, *protocol.agent_arguments(runtime.FILES), verb],
            env=env
            | {"CUDA_VISIBLE_DEVICES": ",".join(own), protocol.UNIT_VARIABLE: entry.name}
            | ({protocol.RANK_VARIABLE: str(rank)} if len(order.tasks) > 1 else {}),
            scratch=(entry.folder / "scratch").resolve(),
            binds=[*files, *(b for b in machine.trust() if not _covered(b, mounts)), *mounts],
            gpus=own,
            shared_memory_mib=need.shared_memory_mib,
            rank=rank,
        )
        for rank, need in enumerate(order.tasks)
        for own in [list(itertools.islice(free, need.gpus))]
    ]


def _run_all(starting: Iterable[Process], relay: Relay, sinks: list[Sink]) -> None:
    processes: list[Process] = []
    relay.hold()
    try:
        processes.extend(starting)
    except BaseException:
        for process in processes:
            process.signal(signal.SIGKILL)
        raise
    relay.connect(processes)
    with ThreadPoolExecutor(len(processes)) as pool:
        list(pool.map(lambda process: process.wait(*sinks), processes))


def _covered(bind: Bind, mounts: list[Bind]) -> bool:
    return any(Path(bind.target).is_relative_to(mount.target) for mount in mounts)


def _sink(log: BinaryIO, terminal: BinaryIO | None) -> Sink:
    def write(data: bytes) -> None:
        with suppress(OSError):  # a full disk is not to kill the job
            log.write(data)
        if terminal:
            with suppress(OSError):  # the job goes on when a pager is closed
                terminal.write(data)
                terminal.flush()

    return write
