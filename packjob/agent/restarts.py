"""From one attempt to the next, when the scheduler starts the same job again.

An attempt that wants another leaves its results as any other does, and exits with a code that
tells the scheduler so. The next one finds those results, and takes its checkpoint from them.
"""

from __future__ import annotations

import os
import stat
import tarfile
from dataclasses import replace
from pathlib import Path

from . import files
from .protocol import (
    AGAIN,
    AGAIN_WITH_MORE_MEMORY,
    CHECKPOINT_ARCHIVE,
    CHECKPOINT_TIMES,
    EXIT_RECORD,
    OUTPUTS,
    RETURNED_ARCHIVE,
    attempt_folder,
)
from .records import Cause, Exit
from .storage import checkpoints, workspace
from .task import Task

_ATTEMPTS = attempt_folder("*")


def count_start(path: Path, job: str) -> int:
    """Record a start of a job in a file, and return how many came before. start.sh does so too."""
    with path.open("a") as file:
        file.write(f"{job}\n")
    return path.read_text().splitlines().count(job) - 1


def recover(task: Task, results: Path, submitted: Path) -> None:
    """Move what the last attempt left aside. The outputs of a job with a checkpoint add up."""
    results.mkdir(exist_ok=True)
    if task.has_node_scratch:
        _unpack_newest([submitted / RETURNED_ARCHIVE, submitted / CHECKPOINT_ARCHIVE], results)
    last = Exit.load(results / EXIT_RECORD)
    aside = results / attempt_folder(last.attempt if last else task.attempt - 1)
    for path in list(results.iterdir()):
        if not path.match(_ATTEMPTS) and not (task.checkpoint and path.name == OUTPUTS):
            aside.mkdir(exist_ok=True)
            path.replace(aside / path.name)


def judged(task: Task, record: Exit, results: Path, has_advanced: bool) -> Exit:
    """The record with whether another attempt is to follow."""
    earlier = map(Exit.load, results.glob(f"{_ATTEMPTS}/{EXIT_RECORD}"))
    failures = max((each.failures for each in earlier if each), default=0)
    if task.checkpoint and record.cause == Cause.SIGNAL:
        problem = "it was stopped, and can go on from its checkpoint"
        return replace(record, problem=problem, failures=failures, goes_on=True)
    if task.checkpoint and record.cause == Cause.TIME:
        if has_advanced:
            problem = "it was stopped near its time limit, and can go on from its checkpoint"
            return replace(record, problem=problem, failures=failures, goes_on=True)
        problem = (
            "it was stopped near its time limit with no new checkpoint. "
            "Save one on SIGTERM or more often, or ask for more with --time."
        )
        record = replace(record, problem=problem)
    if record.cause == Cause.SIGNAL and not record.problem:
        record = replace(record, problem="it was told to stop before it finished")
    failures += not record.succeeded
    is_retried = not record.succeeded and record.cause != Cause.SIGNAL and failures <= task.retries
    return replace(record, failures=failures, goes_on=is_retried)


def exit_code(task: Task, record: Exit) -> int:
    if record.goes_on:
        return AGAIN_WITH_MORE_MEMORY if record.cause == Cause.MEMORY else AGAIN
    is_taken = task.restarts and record.exit_code in (AGAIN, AGAIN_WITH_MORE_MEMORY)
    return 1 if is_taken or (record.cause and not record.exit_code) else record.exit_code


def pack(record: Exit, results: Path) -> None:
    """Results that the next attempt needs travel as one file. An empty one replaces the last."""
    draft = results.with_name(f".{CHECKPOINT_ARCHIVE}")
    members = list(results.iterdir()) if record.goes_on else []
    draft.write_bytes(b"")
    if members:
        with tarfile.open(draft, "w", pax_headers={"comment": str(record.ended)}) as tar:
            for path in members:
                tar.add(path, path.name)
    draft.replace(results / CHECKPOINT_ARCHIVE)
    for path in members:
        files.remove(path)


def note_times(names: list[str], results: Path) -> None:
    """HTCondor's transfer keeps no times, so packjob sets them again from this list."""
    tops = filter(Path.exists, (results / OUTPUTS / name for name in names))
    fields = [
        field
        for top in tops
        for path in checkpoints.contents(top)
        for status in [path.stat()]
        for field in (
            f"{stat.S_IMODE(status.st_mode):o}",
            "@{}.{:09}".format(*divmod(status.st_mtime_ns, 10**9)),
            path.relative_to(results),
        )
    ]
    if fields:
        (results / CHECKPOINT_TIMES).write_bytes(b"".join(os.fsencode(f) + b"\0" for f in fields))


def _unpack_newest(candidates: list[Path], results: Path) -> None:
    def ended(path: Path) -> float:
        with tarfile.open(path) as tar:
            return float(tar.pax_headers["comment"])

    if filled := [path for path in candidates if path.exists() and path.stat().st_size]:
        with tarfile.open(max(filled, key=ended)) as tar:
            workspace.unpack(tar, results, "the last attempt's results")
