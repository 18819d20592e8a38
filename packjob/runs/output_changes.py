"""Find the outputs that the user has edited, added or removed since their job ended."""

import os
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path

from packjob import progress
from packjob.agent import files
from packjob.agent.protocol import EXIT_RECORD, OUTPUTS, attempt_folder
from packjob.agent.records import Exit
from packjob.errors import InputError
from packjob.runs.fetch.manifest import FetchManifest
from packjob.runs.layout import RunLayout
from packjob.runs.run import Run
from packjob.runs.unit import RunUnit, UnitStatus


class OutputChanges:
    """Compares a run's folder with its fetch manifest.

    A job that ran in that very folder has no manifest. Its exit record has a hash of its files'
    sizes and dates, and their times are compared with the time at which it ended.
    """

    def __init__(self, run: Run) -> None:
        self._run, self._manifest = run, FetchManifest(run.path)

    def of_units(
        self, units: list[UnitStatus], ignores_edits: bool = False, remedy: str = ""
    ) -> dict[str, str]:
        """Say what has happened to each unit whose files are not as its job left them, by name."""
        removed = self.removed([unit.run_unit for unit in units])
        found = {unit.name: "some of its fetched files have been removed" for unit, _ in removed}
        for unit in (each.run_unit for each in units):
            tops = [unit.path / it / OUTPUTS for it in RunLayout.repeats(unit.planned.repeat)]
            if self._run.is_in_place and not all(top.is_dir() for top in tops):
                found[unit.name] = "its outputs have been removed"
            for top in () if ignores_edits or unit.name in found else tops:
                if changed := self.first_changed(unit, top):
                    name = changed.relative_to(unit.path)
                    found[unit.name] = f"{name} has changed since the job wrote it{remedy}"
        return found

    def removed(self, units: list[RunUnit]) -> Iterator[tuple[RunUnit, Path]]:
        """Yield the fetched files of these units that are no longer there."""
        top, by_prefix = self._run.path, {unit.prefix: unit for unit in units}
        for name in sorted(self._manifest.current(by_prefix)):
            if os.path.lexists(top / name):
                continue
            unit = by_prefix[prefix := RunLayout.prefix_of(name)]
            # A file that only an earlier attempt had, or that the job itself removed, was moved.
            others = [top / RunLayout.SO_FAR / prefix, *unit.path.glob(attempt_folder("*"))]
            if not any(os.path.lexists(other / name.removeprefix(prefix)) for other in others):
                yield unit, top / name

    def first_changed(self, unit: RunUnit, top: Path) -> Path | None:
        """Return a file or folder at or under `top` that is not as the job left it."""
        ended_ns = None if self._run.record.login else self._ended_ns(unit, top)
        found = [top, *sorted(top.rglob("*"))] if top.is_dir() else [top]
        record = Exit.load(top.with_name(EXIT_RECORD)) if ended_ns and top.name == OUTPUTS else None
        if (stamp := record and record.outputs) and stamp == files.stamp(top):
            return None
        plain, has_fetched = [path for path in found if path.is_file() or path.is_symlink()], False
        for path in plain:
            if self._manifest.origin(path.relative_to(self._run.path).as_posix(), path) is not None:
                has_fetched = True
            elif self._run.record.login or (ended_ns and self._is_newer(path, ended_ns)):
                return path
        if has_fetched or not ended_ns:  # a fetch changes the times of folders
            return None
        # The time of a folder shows that a file was removed from it.
        changed = [path for path in found if path.is_dir() and self._is_newer(path, ended_ns)]
        if record and self._is_original(ended_ns):  # `cp -p` gives a file an old date
            touched = [path for path in plain if path.lstat().st_ctime_ns > ended_ns]
            changed += [path for path in touched if stamp or self._is_backdated(path, record)]
        return next(iter(changed), None)

    def _is_backdated(self, path: Path, record: Exit) -> bool:
        """A scheduler that copies the outputs back dates them after the job's end."""
        is_copied = not self._run.backend.capabilities.shares_folder
        return is_copied and path.lstat().st_mtime < record.ended

    def _ended_ns(self, unit: RunUnit, output: Path) -> int | None:
        """Return when an attempt's files were all in place, or None if that is not known."""
        run, code = self._run, self._run.path / RunLayout.CODE
        inner = output.relative_to(unit.path).parts
        is_earlier = inner[0].startswith(attempt_folder(""))
        attempt = unit.path / inner[0] if is_earlier else unit.path
        marks = [attempt / EXIT_RECORD]  # which the agent moves there last
        if OUTPUTS not in inner[:3] or RunLayout.SCRATCH in inner[:2] or not marks[0].exists():
            return None
        if not run.backend.capabilities.shares_folder:
            # Such a scheduler copies the files in any order, and then writes to its log.
            batch = run.path / run.record.batches[unit.attempt.batch].folder
            if not (logs := [*batch.glob("*.log"), *attempt.glob("*.log")]):
                return None
            marks += logs
        ended_ns = max(mark.stat().st_mtime_ns for mark in marks)
        # A copy that kept no dates has written all its files within moments, in any order.
        record = Exit.load(marks[0])
        is_undated = not record or not code.exists() or code.stat().st_mtime > record.ended
        return None if is_undated else ended_ns

    def _is_newer(self, path: Path, ended_ns: int) -> bool:
        own = path.lstat()
        if own.st_ctime_ns <= ended_ns:  # whatever date the job gave it
            return False
        # A file that was moved here keeps its date, but changes that of its folder. Only in the
        # original run does the change time tell which file it was.
        was_moved = self._is_original(ended_ns) and path.parent.stat().st_mtime_ns > ended_ns
        return own.st_mtime_ns > ended_ns or (was_moved and not path.is_dir())

    def _is_original(self, ended_ns: int) -> bool:
        return (self._run.path / RunLayout.CODE).stat().st_ctime_ns <= ended_ns


def check_unchanged(run: Run, unit: RunUnit, output: Path, is_checkpoint: bool) -> None:
    """Refuse an output that the user has changed. A checkpoint may be repaired by hand."""
    inner = output.relative_to(run.path).parts
    if RunLayout.SO_FAR in takewhile(lambda name: name != OUTPUTS, inner):
        return  # files from a running job, which the manifest does not list there
    changes = OutputChanges(run)
    removed = (path for _, path in changes.removed([unit]) if path.is_relative_to(output))
    if not (changed := changes.first_changed(unit, output) or next(removed, None)):
        return
    cause = f"{os.path.relpath(changed)} has changed since run {run.path.name} wrote it"
    if is_checkpoint:
        progress.say(f"{cause}. Using the checkpoint as it is now.")
        return
    original = (
        f"move it away and run `packjob fetch {unit.as_argument}`"
        if run.record.login
        else f"run `packjob rerun {unit.as_argument}` and name the new run"
    )
    raise InputError(
        f"inputs: {cause}. To use your version, copy it into the project and list the copy under "
        f"`inputs:`. For the job's own, {original}."
    )
