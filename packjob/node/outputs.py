"""Which of the working folder's files go home."""

from __future__ import annotations

import glob
import os
import shutil
import stat
from contextlib import suppress
from pathlib import Path
from typing import Dict, Iterator, List

from . import checkpoints, world
from .protocol import EXIT_RECORD, METRICS, RESULTS, warn
from .task import Task

Survey = Dict[str, List[int]]


def survey(work: Path) -> Survey:
    """Enough about each file to tell later whether it changed."""
    stats = {str(path): path.lstat() for path in _files(work.resolve())}
    return {path: [s.st_ino, s.st_size, s.st_mtime_ns] for path, s in stats.items()}


def has_changed(work: Path, names: list[str], before: Survey) -> bool:
    paths = [work.resolve() / name for name in names]
    now = [survey(path) for path in paths if path.exists()]
    return any(before.get(path) != stamp for each in now for path, stamp in each.items())


def gather(work: Path, task: Task, before: Survey, outputs: Path, replaced: Path) -> None:
    """Move the outputs and the checkpoint as plain files, which every scheduler can carry.

    Where an earlier attempt's file is in the way, that goes to `replaced`.
    """
    work = work.resolve()
    noted = checkpoints.note_shape(task.checkpoint, work)
    if (declared := task.outputs) is None:
        chosen = {Path(path) for path, now in survey(work).items() if before.get(path) != now}
    else:
        chosen = {path for pattern in declared for path in _matches(work, pattern, task.is_apart)}
        if has_changed(work, [METRICS], before):
            chosen.add(work / METRICS)
    for kept in (work / name for name in task.checkpoint):
        chosen.update(_within(work, kept) if os.path.lexists(kept) else ())

    # Links first, while what they point at is still in place.
    for path in sorted(chosen, key=lambda path: (not path.is_symlink(), path)):
        name = path.relative_to(work)
        real = Path(os.path.realpath(path))
        if work not in real.parents or not real.is_file():
            kind = f"a link to {os.readlink(path)}" if path.is_symlink() else "not a plain file"
            if path not in noted:
                warn(f"{name} is {kind}; only files of the working folder are brought home.")
            continue
        if (outputs / name).exists():
            (replaced / name).parent.mkdir(parents=True, exist_ok=True)
            (outputs / name).replace(replaced / name)
        (outputs / name).parent.mkdir(parents=True, exist_ok=True)
        real.chmod(real.stat().st_mode | stat.S_IRUSR)
        if path.is_symlink():
            shutil.copy(real, outputs / name)
        else:
            shutil.move(str(path), outputs / name)


def deliver(scratch: Path, unit: Path) -> None:
    """Move the results up beside the logs, the exit record last.

    What the user has fetched already stays, and `packjob fetch` merges the rest in.
    """
    results = scratch / RESULTS
    for path in sorted(results.iterdir(), key=lambda path: path.name == EXIT_RECORD):
        if not (unit / path.name).exists():
            path.rename(unit / path.name)
    for path in set(scratch.iterdir()) - {results}:
        world.remove(path)
    with suppress(OSError):
        results.rmdir()
        scratch.rmdir()


def _matches(work: Path, pattern: str, may_be_anothers: bool) -> Iterator[Path]:
    if os.path.lexists(work / pattern):
        found = [work / pattern]
    else:
        wild = f"{glob.escape(str(work))}/{pattern}"
        found = [Path(name) for name in glob.glob(wild, recursive=True)]  # noqa: PTH207
    if not found and not may_be_anothers:
        warn(f'the job wrote nothing that matches the output "{pattern}".')
    for path in found:
        yield from _within(work, path)


def _within(work: Path, path: Path) -> Iterator[Path]:
    """A pattern may lead through a link, which then stands for all that is behind it."""
    above = [folder for folder in path.parents if work in folder.parents]
    leaving = [each for each in above if work not in (each.resolve() / "inside").parents]
    return _files(leaving[-1] if leaving else path)


def _files(path: Path) -> Iterator[Path]:
    """All at or under a path but folders, without following a link."""
    if path.is_symlink() or not path.is_dir():
        yield path
    elif path.name != "__pycache__":
        if not os.access(path, os.R_OK | os.W_OK | os.X_OK):
            path.chmod(stat.S_IRWXU)  # or its files could not be moved
        for child in path.iterdir():
            yield from _files(child)
