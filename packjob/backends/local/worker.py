"""Runs one unit on this machine."""

import itertools
import os
import signal
import sys
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

from packjob import atomic
from packjob.agent import protocol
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
    record: Exit | None = None
    with ExitStack() as stack:
        sinks = [
            _sink(stack.enter_context(path.open("ab", 0)), own.buffer if echo else None)
            for name, own in ((STDOUT, sys.stdout), (STDERR, sys.stderr))
            for path in [folder / name if log else Path(os.devnull)]
        ]
        relay = stack.enter_context(relaying())

        def together(chosen: list[Launch], env: dict[str, str], *verb: str) -> None:
            told = (
                replace(each, env=each.env | env, command=[*each.command, *verb]) for each in chosen
            )
            _run_all(map(runner.start, told), relay, sinks)

        for number in itertools.count():
            launches = _launches(entry, cache, gpus)
            if len(launches) == 1:
                together(launches, {protocol.RESTARTS_VARIABLE: str(number)})
            else:
                together(launches[:1], repeat := {protocol.REPEAT_VARIABLE: str(number)}, "open")
                if (scratch / protocol.OPENED).exists():
                    together(launches, repeat, "run")
                together(launches[:1], repeat, "close")
            last, record = record, Exit.load(scratch / protocol.RESULTS / protocol.EXIT_RECORD)
            has_repeats_left = len(launches) > 1 and number + 1 < order.repeats
            goes_on = record.goes_on and record != last if record else has_repeats_left
            if relay.was_signalled or not goes_on:
                break
    if record:  # without one the scratch folder stays: it may hold all that the job made
        outputs.deliver(scratch, folder)
    return relay.was_signalled


def _launches(entry: Entry, cache: Cache, gpus: list[str]) -> list[Launch]:
    order, submitted, free = entry.order, entry.folder / SUBMITTED, iter(gpus)
    files = [Bind((submitted / name).resolve(), f"{runtime.FILES}/{name}") for name in order.files]
    mounts = [Bind(Path(mount.source), mount.target, mount.writable) for mount in order.mounts]
    image, env = Image.load(cache, order.image), machine.variables(order.pass_env)
    return [
        Launch(
            unit=entry.name,
            image=image,
            command=[protocol.PYTHON, *protocol.agent_arguments(runtime.FILES)],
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
