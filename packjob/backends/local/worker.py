"""Run one unit on this machine."""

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
from packjob.agent import protocol, repeat_loop
from packjob.agent.protocol import STDERR, STDOUT
from packjob.agent.records import Exit
from packjob.agent.storage import outputs, received
from packjob.backends.job_template import SUBMITTED
from packjob.backends.local import pid_lock
from packjob.backends.local.local_job import LocalUnit
from packjob.backends.local.relay import Relay, relaying
from packjob.build.sandbox.view import Bind
from packjob.runtimes import machine, runtime
from packjob.runtimes.runtime import Launch, Process, Sink
from packjob.store.cache import Cache
from packjob.store.oci import Image


def execute(
    unit: LocalUnit, cache: Cache, gpus: list[str], echo: bool = False, log: bool = True
) -> bool:
    """Run a unit, and return whether a signal stopped it. `echo` also prints its output here."""
    job, folder = unit.job, unit.folder
    (unit.state_folder / pid_lock.STARTED).touch()
    (scratch := folder / "scratch").mkdir(parents=True)
    if job.submitted_link:
        atomic.link(folder / SUBMITTED, job.submitted_link)
    if job.receives:
        received.fill(folder / SUBMITTED / ".." / protocol.RECEIVE_SCRIPT, folder, unit.name)
    runner = runtime.find(job.runtime, cache)
    record_file = scratch / protocol.RESULTS / protocol.EXIT_RECORD
    with ExitStack() as stack:
        sinks = [
            _sink(stack.enter_context(path.open("ab", 0)), own.buffer if echo else None)
            for name, own in ((STDOUT, sys.stdout), (STDERR, sys.stderr))
            for path in [folder / name if log else Path(os.devnull)]
        ]
        relay = stack.enter_context(relaying())

        def step(verb: str, env: dict[str, str]) -> None:
            launches = _launches(unit, cache, gpus, verb, env)
            _run_all(map(runner.start, launches if verb == "run" else launches[:1]), relay, sinks)

        if len(job.tasks) > 1:
            repeat_loop.run_repeats(job.repeats, scratch, step, lambda: relay.was_signalled)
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
    unit: LocalUnit, cache: Cache, gpus: list[str], verb: str, env: dict[str, str]
) -> list[Launch]:
    job, submitted, free = unit.job, unit.folder / SUBMITTED, iter(gpus)
    files = [Bind((submitted / name).resolve(), f"{runtime.FILES}/{name}") for name in job.files]
    if job.receives:
        source = (unit.folder / protocol.RECEIVED).resolve()
        files.append(Bind(source, f"{runtime.FILES}/{protocol.RECEIVED}"))
    mounts = [Bind(Path(mount.source), mount.target, mount.writable) for mount in job.mounts]
    image, env = Image.load(cache, job.image), machine.variables(job.pass_env) | env
    return [
        Launch(
            unit=unit.name,
            image=image,
            command=[protocol.PYTHON, *protocol.agent_arguments(runtime.FILES), verb],
            env=env
            | {"CUDA_VISIBLE_DEVICES": ",".join(own), protocol.UNIT_VARIABLE: unit.name}
            | ({protocol.RANK_VARIABLE: str(rank)} if len(job.tasks) > 1 else {}),
            scratch=(unit.folder / "scratch").resolve(),
            binds=[
                *files,
                *(b for b in machine.ca_bundle(cache) if not _is_under_mount(b, mounts)),
                *mounts,
            ],
            gpus=own,
            shared_memory_mib=task.shared_memory_mib,
            rank=rank,
        )
        for rank, task in enumerate(job.tasks)
        for own in [list(itertools.islice(free, task.gpus))]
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


def _is_under_mount(bind: Bind, mounts: list[Bind]) -> bool:
    return any(Path(bind.target).is_relative_to(mount.target) for mount in mounts)


def _sink(log: BinaryIO, terminal: BinaryIO | None) -> Sink:
    def write(data: bytes) -> None:
        with suppress(OSError):  # a full disk must not kill the job
            log.write(data)
        if terminal:
            with suppress(OSError):  # the job goes on when a pager is closed
                terminal.write(data)
                terminal.flush()

    return write
