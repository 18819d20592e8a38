"""The tables of `status`."""

import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from packjob import progress, records
from packjob.cli import report, tables
from packjob.errors import PackjobError

if TYPE_CHECKING:
    from packjob.runs.run import Run
    from packjob.runs.unit import UnitStatus

MOST_NOTES = 10

_HEADER = ["RUN", "UNIT", "STATE", "EXIT", "ATTEMPT", "JOB", "HOST", "TIME", "PEAK MEMORY"]
# Where not all rows fit a screen, these states come first.
_URGENCY = ("held", "failed", "lost", "running", "queued", "cancelled", "done")


class Board:
    """In a list, a sweep has one row, and a run that cannot be read does not hide the others."""

    def __init__(self, paths: list[Path], units: list[str], is_list: bool) -> None:
        self._paths, self._wanted, self._is_list = paths, units, is_list
        self._runs: dict[Path, Run] = {}
        self._units: dict[Path, list[UnitStatus]] = {}
        self._errors: dict[Path, str] = {}

    def show(self, watch: bool, json: bool) -> None:
        from packjob.runs.backoff import pauses

        is_live = watch and not json and sys.stdout.isatty()
        with _screen(is_live) as draw:
            for _ in pauses(0.5):
                self._look()
                if not json:
                    draw(self._text(is_live), self._gist() if watch else None)
                if not watch or all(map(_has_ended, self._units.values())):
                    break
        if json:
            told = [self._document(path) for path in self._paths]
            is_large = sum(map(len, self._units.values())) > records.MANY
            print(records.dumps({"runs": told} if self._is_list else told[0], is_large), end="")
        elif not self._is_list:
            self._advise(*self._paths)

    def _look(self) -> None:
        from packjob.runs.run import Run

        for path in self._paths:
            if path in self._units and _has_ended(self._units[path]):
                continue
            try:
                self._runs[path] = self._runs.get(path) or Run(path, self._wanted)
                self._units[path] = self._runs[path].status()
                self._errors.pop(path, None)
            except PackjobError as error:
                if not self._is_list and path not in self._units:
                    raise
                self._errors[path] = str(error)

    def _text(self, is_live: bool) -> str:
        if self._is_list:
            errors = [f"{path.name}: {error}" for path, error in self._errors.items()]
            return "\n".join(
                [tables.table(_HEADER, list(map(self._summary, self._paths))), *errors]
            )
        ((path, units),) = self._units.items()
        notes = [*self._errors.values()] or _notes(units)
        room = max(shutil.get_terminal_size().lines - len(notes) - 2, 1)
        if is_live and len(units) > room:
            units = sorted(units, key=lambda unit: _URGENCY.index(unit.state))[:room]
        return "\n".join([tables.table(_HEADER, [_row(path.name, unit) for unit in units]), *notes])

    def _gist(self) -> object:
        """All but what changes by the second."""
        units = [
            (u.state, u.attempts, u.job_id, u.host, u.detail)
            for run in self._units.values()
            for u in run
        ]
        return units, dict(self._errors)

    def _summary(self, path: Path) -> list[str]:
        if len(units := self._units.get(path, [])) == 1:
            return _row(path.name, units[0])
        cells = [progress.counted(len(units), "unit"), report.tally(units)] if units else ["-", "?"]
        return [path.name, *cells, *["-"] * (len(_HEADER) - 3)]

    def _document(self, path: Path) -> dict[str, object]:
        if path in self._units:
            return report.document(self._runs[path], self._units[path])
        return {"run": path.name, "units": [], "error": self._errors[path]}

    def _advise(self, path: Path) -> None:
        run, units = self._runs[path], self._units[path]
        report.point_to_why(units)
        if _has_ended(units) and any(
            not run.is_fetched(unit) or (unit.path / "scratch/results").exists()
            for unit in run.units
        ):
            progress.say("Bring its results home with `packjob fetch`.")


def _has_ended(units: "list[UnitStatus]") -> bool:
    return all(unit.state.is_final for unit in units)


def _row(run: str, unit: "UnitStatus") -> list[str]:
    took = None if unit.seconds is None else tables.duration(unit.seconds)
    peak = progress.size(unit.peak_memory_mib << 20) if unit.peak_memory_mib else "-"
    memory = f"{peak} of {progress.size(unit.memory_mib << 20)}"
    cells = [unit.state, unit.exit_code, unit.attempts, unit.job_id, unit.host, took, memory]
    return [run, unit.name, *("-" if cell is None else str(cell) for cell in cells)]


def _notes(units: "list[UnitStatus]") -> list[str]:
    if len(units) == 1:
        return [*filter(None, [units[0].detail])]
    names: dict[str, list[str]] = {}
    for unit in (unit for unit in units if unit.detail and unit.state != "cancelled"):
        names.setdefault(unit.detail or "", []).append(unit.name)
    notes = [f"{report.and_others(own)}: {detail}" for detail, own in names.items()]
    return [*notes[:MOST_NOTES], report.tally(units)]


@contextmanager
def _screen(is_live: bool) -> Iterator[Callable[[str, object], None]]:
    """A terminal is redrawn. A file gets a new table whenever the gist changes."""
    if is_live:
        from rich.live import Live
        from rich.text import Text

        with Live(auto_refresh=False) as live:
            yield lambda text, _: live.update(Text(text), refresh=True)
        return
    shown: list[object] = []

    def draw(text: str, gist: object) -> None:
        if shown != [gist]:
            shown[:] = [gist]
            print(text, flush=True)

    yield draw
