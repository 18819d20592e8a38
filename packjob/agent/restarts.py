"""Carry a job from one attempt to the next when the scheduler starts it again.

An attempt that needs another leaves its results as usual, and exits with a code that asks the
scheduler for a restart. The next attempt finds those results and takes its checkpoint from them.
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

_ATTEMPT_FOLDERS = attempt_folder("*")


def count_start(path: Path, job: str) -> int:
    """Record a start of a job in a file, and return how many came before. start.sh does so too."""
    with path.open("a") as file:
        file.write(f"{job}\n")
    return path.read_text().splitlines().count(job) - 1


def recover(task: Task, results: Path, submitted: Path) -> None:
    """Move the last attempt's results into its own folder.

    With a checkpoint the outputs stay, and the next attempt adds to them.
    """
    results.mkdir(exist_ok=True)
    if task.has_node_scratch:
        _unpack_newest([submitted / RETURNED_ARCHIVE, submitted / CHECKPOINT_ARCHIVE], results)
    last = Exit.load(results / EXIT_RECORD)
    aside = results / attempt_folder(last.attempt if last else task.attempt - 1)
    for path in list(results.iterdir()):
        if not path.match(_ATTEMPT_FOLDERS) and not (task.checkpoint and path.name == OUTPUTS):
            aside.mkdir(exist_ok=True)
            path.replace(aside / path.name)


def decide(task: Task, record: Exit, results: Path, has_new_checkpoint: bool) -> Exit:
    """Decide whether another attempt follows, and return the record with that decision."""
    decided = _decide(task, record, results, has_new_checkpoint)
    if decided.goes_on and task.is_last_start and record.cause != Cause.SIGNAL:
        problem = "it has had all the starts that the site allows. Go on with `packjob retry`."
        return replace(decided, problem=problem, goes_on=False)
    return decided


def _decide(task: Task, record: Exit, results: Path, has_new_checkpoint: bool) -> Exit:
    earlier = map(Exit.load, results.glob(f"{_ATTEMPT_FOLDERS}/{EXIT_RECORD}"))
    failures = max((each.failures for each in earlier if each), default=0)
    if task.checkpoint and record.cause == Cause.SIGNAL:
        problem = "it was stopped, and can resume from its checkpoint"
        return replace(record, problem=problem, failures=failures, goes_on=True)
    if task.checkpoint and record.cause == Cause.TIME:
        if has_new_checkpoint:
            problem = "it was stopped near its time limit, and can resume from its checkpoint"
            return replace(record, problem=problem, failures=failures, goes_on=True)
        problem = (
            "it was stopped near its time limit with no new checkpoint. "
            "Save one on SIGTERM or more often, or ask for more with --time."
        )
        record = replace(record, problem=problem)
    if record.cause == Cause.SIGNAL and not record.problem:
        record = replace(record, problem="it was stopped by a signal before it finished")
    failures += not record.succeeded
    is_retried = not record.succeeded and record.cause != Cause.SIGNAL and failures <= task.retries
    return replace(record, failures=failures, goes_on=is_retried)


def exit_code(record: Exit) -> int:
    """Return the agent's exit code. The job's own code is never mistaken for a restart request."""
    if record.goes_on:
        return AGAIN_WITH_MORE_MEMORY if record.cause == Cause.MEMORY else AGAIN
    is_reserved = record.exit_code in (AGAIN, AGAIN_WITH_MORE_MEMORY)
    return 1 if is_reserved or (record.cause and not record.exit_code) else record.exit_code


def pack(record: Exit, results: Path) -> None:
    """Pack the results that the next attempt needs into one archive.

    If no attempt follows, an empty file replaces the last archive.
    """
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


def write_times(names: list[str], results: Path) -> None:
    """List the times and modes of the checkpoint's files, which HTCondor's transfer drops."""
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
