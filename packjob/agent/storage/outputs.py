"""Gather what a job wrote into its results folder."""

from __future__ import annotations

import os
import stat
from contextlib import suppress
from pathlib import Path
from typing import Callable, Dict, List

from .. import files, selection
from ..protocol import EXIT_RECORD, OPENED, RECEIVED, RESULTS, WORK, warn
from ..task import Task
from . import checkpoints, workspace

# Each file's inode, size, mtime and ctime, by its path in the scratch folder.
Stamps = Dict[str, List[int]]


def scan(
    scratch: Path, on_error: Callable[[Path, OSError], None] = lambda _path, _error: None
) -> Stamps:
    """Return the stamps of all files that could be outputs."""

    def is_skipped(path: Path) -> bool:
        return selection.output_name(_relative(scratch, path)) is None

    found = {}
    for path in files.walk(scratch, is_skipped, on_error):
        try:
            status = path.lstat()
        except FileNotFoundError:
            continue
        except OSError as error:
            on_error(path, error)
            continue
        if not stat.S_ISDIR(status.st_mode):
            found[_relative(scratch, path)] = [
                status.st_ino,
                status.st_size,
                status.st_mtime_ns,
                status.st_ctime_ns,
            ]
    return found


class OutputCollector:
    """Moves outputs to the results as plain files, which every scheduler can transfer.

    Each file is moved separately, so one that fails does not affect the others.
    """

    def __init__(self, scratch: Path, task: Task, outputs: Path, replaced: Path) -> None:
        """Set up to move files to `outputs`. An earlier attempt's file there goes to `replaced`."""
        self._scratch, self._task = scratch, task
        self._outputs, self._replaced = outputs, replaced
        self.failures: dict[Path, OSError] = {}  # these files are still where the job left them
        self.has_new_checkpoint = False

    @property
    def problem(self) -> str:
        (path, error), *others = self.failures.items()
        names = _name(_relative(self._scratch, path)) + (
            f" and {len(others)} more" if others else ""
        )
        return (
            f"the output {names} cannot be gathered: {error.strerror or error}. "
            "Nothing was deleted, and `packjob fetch` gets every file that can be read."
        )

    @property
    def leftovers(self) -> dict[str, Path]:
        """Return the files that could not be moved, by their intended names in the results."""
        folder = self._outputs.relative_to(self._scratch / RESULTS)
        return {f"{folder}/{_name(_relative(self._scratch, path))}": path for path in self.failures}

    def run(self, before: Stamps, submitted: Path) -> None:
        """Save the checkpoints, and move the files that have changed since `before`."""
        task, now = self._task, scan(self._scratch, self.failures.__setitem__)
        changed = [path for path, stamp in now.items() if before.get(path, [])[:-1] != stamp[:-1]]
        tops = checkpoints.locations(self._scratch, task.checkpoint)
        saved = [_relative(self._scratch, top) for top in tops.values()]
        self.has_new_checkpoint = any(selection.is_within(path, saved) for path in changed)

        declared = [f"{WORK}/{name}" for name in task.checkpoint]
        written = {
            p for p in now if before.get(p) != now[p] and not selection.is_within(p, declared)
        }
        # Only the ctime shows a rewrite that kept the size and the mtime. A chmod or a new hard
        # link moves it too, so the content decides.
        written -= workspace.unchanged(task, submitted, self._scratch, written.difference(changed))
        own = sorted({*changed, *written})
        sources = dict(pair for path in sorted(written) for pair in self._sources(path, now, own))
        kept = [path for path in now if selection.is_within(path, declared)]
        missing = selection.unmatched(list(map(_name, [*sources, *kept])), task.outputs)
        # A replica that is a separate job cannot see what the others wrote.
        for pattern in [] if task.has_separate_jobs else missing:
            warn(f'no file matches the output "{pattern}", so all that the job wrote is kept.')

        for name, top in tops.items():
            self._try(top, checkpoints.save, self._scratch, top, self._outputs / name)
        wanted = {path for path in sources if selection.is_wanted(_name(path), task.outputs)}
        self._move_all({path: sources[path] for path in (sources if missing else wanted)})
        if self.failures and not missing:
            self._move_all({path: sources[path] for path in sources.keys() - wanted})

    def _sources(self, path: str, now: Stamps, written: list[str]) -> list[tuple[str, Path]]:
        """Return the outputs that a path stands for, each with the plain file that holds it.

        A link to a folder stands for the files that the job has written in that folder.
        """
        own = self._scratch / path
        real = Path(os.path.realpath(own)) if own.is_symlink() else own
        is_inside = self._scratch in real.parents
        if is_inside and _relative(self._scratch, real) in now and real.is_file():
            return [(path, real)]
        if is_inside and real not in own.parents:
            top = f"{_relative(self._scratch, real)}/"
            inner = {each[len(top) :] for each in written if each.startswith(top)}
            plain = [n for n in inner if (real / n).is_file() and not (real / n).is_symlink()]
            if plain:
                return [(f"{path}/{name}", real / name) for name in plain]
        with suppress(OSError):  # it has vanished
            kind = "not a plain file"
            if own.is_symlink():
                cause = "holds the link" if real in own.parents else "holds no new file"
                cause = cause if is_inside else "is outside the job's folders"
                kind = f"a link to {os.readlink(own)}, which {cause}"
            if os.path.lexists(own) and selection.is_wanted(_name(path), self._task.outputs):
                warn(f"{_name(path)} is {kind}. It is left out of the outputs.")
        return []

    def _move_all(self, sources: dict[str, Path]) -> None:
        # Links go first, while their targets are still in place.
        for path in sorted(sources, key=lambda path: (self._scratch / path == sources[path], path)):
            self._try(sources[path], self._move, path, sources[path])

    def _move(self, path: str, source: Path) -> None:
        target = self._outputs / _name(path)
        self._clear_target(target)
        if source != self._scratch / path:
            files.link_or_copy(source, target)
        else:
            files.ensure_mode(source.parent, stat.S_IRWXU)
            files.ensure_mode(source, stat.S_IRUSR)
            source.rename(target)

    def _clear_target(self, target: Path) -> None:
        if not target.parent.is_dir():
            self._clear_target(target.parent)
            target.parent.mkdir()
        if os.path.lexists(target):
            files.move_aside(target, self._replaced / target.relative_to(self._outputs))

    def _try(self, source: Path, action: Callable[..., None], *arguments: object) -> None:
        """Call an action, and record its failure unless the source has vanished."""
        try:
            action(*arguments)
        except OSError as error:
            if not isinstance(error, FileNotFoundError) or os.path.lexists(source):
                self.failures[source] = error


def deliver(scratch: Path, unit: Path) -> None:
    """Move the results up beside the logs, the exit record last, and remove the scratch folder.

    Files that the user has fetched already stay, and so do those that were not gathered: `packjob
    fetch` merges them. results.sh does the same on Slurm and LSF.
    """
    results = scratch / RESULTS
    files.remove(unit / RECEIVED)
    for path in sorted(results.iterdir(), key=lambda path: path.name == EXIT_RECORD):
        if not (unit / path.name).exists():
            path.rename(unit / path.name)
    if (unit / EXIT_RECORD).exists() and not (scratch / OPENED).exists():
        for path in set(scratch.iterdir()) - {results}:
            files.remove(path)
    with suppress(OSError):
        results.rmdir()
        scratch.rmdir()


def _relative(scratch: Path, path: Path) -> str:
    return str(path)[len(str(scratch)) + 1 :]


def _name(path: str) -> str:
    return selection.output_name(path) or path
