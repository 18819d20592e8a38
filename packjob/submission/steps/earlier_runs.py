"""Look up what a project's earlier pipelines have done."""

import re
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from packjob.backends.job_status import State
from packjob.errors import PackjobError
from packjob.runs import folder
from packjob.runs.layout import RunLayout
from packjob.runs.output_changes import OutputChanges
from packjob.runs.run import Run
from packjob.runs.unit import UnitStatus
from packjob.submission.steps.fingerprints import DIGITS, Result

# Reading each run.json as a record would take a hundred times as long as this search.
_HASH = re.compile(rb'"hash": "([0-9a-f]{%d})"' % DIGITS)
_STEP = re.compile(rb'"step": "([\w-]+)"')


class EarlierRuns:
    def __init__(self, project: Path) -> None:
        self._project = project
        self._runs: dict[Path, Run] = {}
        self._statuses: dict[Path, list[UnitStatus]] = {}
        # Why a unit with the right hash does not count, by that hash.
        self.reasons: dict[str, str] = {}

    def done(self, wanted: Mapping[str, str]) -> dict[str, Result]:
        """Return the newest intact result for some units. `wanted` has their hashes, by name."""
        found: dict[str, Result] = {}
        for path, (hashes, _) in self._index.items():
            missing = {name: key for name, key in wanted.items() if name not in found}
            if keys := hashes.intersection(missing.values()):
                by_hash = self._intact(path, keys)
                for name, key in missing.items():
                    if names := by_hash.get(key):
                        found[name] = Result(path.name, name if name in names else names[0])
        return found

    def latest_with(self, step: str) -> Run | None:
        for path in (path for path, (_, steps) in self._index.items() if step in steps):
            with suppress(PackjobError):
                return self._run(path)
        return None

    @cached_property
    def _index(self) -> dict[Path, tuple[set[str], set[str]]]:
        """Return the hashes of the units that each run has run, and its steps, newest run first."""
        index = {}
        for path in reversed(folder.every(self._project)):
            with suppress(OSError):
                text = (path / RunLayout.RECORD).read_bytes()
                hashes, steps = (
                    {*map(bytes.decode, set(it.findall(text)))} for it in (_HASH, _STEP)
                )
                index[path] = hashes, steps
        return index

    def _run(self, path: Path) -> Run:
        if path not in self._runs:
            self._runs[path] = Run(path)
        return self._runs[path]

    def _intact(self, path: Path, keys: set[str]) -> dict[str, list[str]]:
        """Return the names of a run's units that have these hashes and may be reused, by hash."""
        try:
            if path not in self._statuses:
                self._statuses[path] = self._run(path).status()
        except PackjobError as error:
            self._note(dict.fromkeys(keys, f"run {path.name} cannot be read: {error}"))
            return {}
        units = [unit for unit in self._statuses[path] if unit.run_unit.record.hash in keys]
        causes = OutputChanges(self._run(path)).of_units(
            [u for u in units if u.state == State.DONE]
        )
        reasons, found = {}, dict[str, list[str]]()
        for unit in units:
            key = unit.run_unit.record.hash
            if unit.name in causes:
                reasons[key] = f"in run {path.name}, {causes[unit.name]}"
            elif unit.state != State.DONE:
                verb = "ended as" if unit.state.is_final else "is still"
                reasons[key] = f"it {verb} {unit.state} in run {path.name}"
            else:
                found.setdefault(key, []).append(unit.name)
        self._note(reasons)
        return found

    def _note(self, reasons: dict[str, str]) -> None:
        self.reasons = reasons | self.reasons
