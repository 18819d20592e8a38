"""Tables, and those of `status` in particular."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING

from packjob import progress, records
from packjob.errors import PackjobError

if TYPE_CHECKING:
    from packjob.runs.run import Run, UnitStatus

LONGEST_PAUSE_S = 10

_HEADER = ["RUN", "UNIT", "STATE", "EXIT", "ATTEMPT", "JOB", "HOST", "TIME", "PEAK MEMORY"]


def table(header: list[str], rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in (header, *rows))


def duration(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds)))


def document(run: "Run", unit: "UnitStatus") -> dict[str, object]:
    receipt = run.receipt
    where = {"site": receipt.site, "scheduler": receipt.scheduler, "runtime": receipt.runtime}
    return {"run": receipt.run, **where, "units": [unit]}


class Board:
    """In a list, a run that cannot be read or reached does not hide the others."""

    def __init__(self, paths: list[Path], is_list: bool) -> None:
        self._paths, self._is_list = paths, is_list
        self._runs: dict[Path, Run] = {}
        self._units: dict[Path, UnitStatus] = {}
        self._errors: dict[Path, str] = {}

    def show(self, watch: bool, json: bool) -> None:
        started = time.monotonic()
        with _screen(is_live=watch and not json) as draw:
            while True:
                self._look()
                if not json:
                    draw(self._text(), self._gist())
                if not watch or all(unit.state.is_final for unit in self._units.values()):
                    break
                time.sleep(min(0.5 + (time.monotonic() - started) / 20, LONGEST_PAUSE_S))
        if json:
            told = [self._document(path) for path in self._paths]
            print(records.dumps({"runs": told} if self._is_list else told[0]), end="")
        elif not self._is_list:
            self._advise(*self._paths)

    def _look(self) -> None:
        from packjob.runs.run import Run

        for path in self._paths:
            if path in self._units and self._units[path].state.is_final:
                continue
            try:
                self._runs[path] = self._runs.get(path) or Run(path)
                self._units[path] = self._runs[path].status()
                self._errors.pop(path, None)
            except PackjobError as error:
                if not self._is_list and path not in self._units:
                    raise
                self._errors[path] = str(error)

    def _text(self) -> str:
        notes = {path: unit.detail for path, unit in self._units.items() if not self._is_list}
        lines = [
            f"{path.name}: {note}" if self._is_list else note
            for path, note in (notes | self._errors).items()
            if note
        ]
        return "\n".join([table(_HEADER, list(map(self._row, self._paths))), *lines])

    def _gist(self) -> object:
        """All but what changes by the second."""
        units = [replace(unit, seconds=None, peak_memory_mib=None) for unit in self._units.values()]
        return units, dict(self._errors)

    def _row(self, path: Path) -> list[str]:
        if (unit := self._units.get(path)) is None:
            return [path.name, "-", "?", *["-"] * (len(_HEADER) - 3)]
        took = None if unit.seconds is None else duration(unit.seconds)
        peak = progress.size(unit.peak_memory_mib << 20) if unit.peak_memory_mib else "-"
        memory = f"{peak} of {progress.size(unit.memory_mib << 20)}"
        cells = [unit.state, unit.exit_code, unit.attempts, unit.job_id, unit.host, took, memory]
        return [path.name, unit.name, *("-" if cell is None else str(cell) for cell in cells)]

    def _document(self, path: Path) -> dict[str, object]:
        if path in self._units:
            return document(self._runs[path], self._units[path])
        return {"run": path.name, "units": [], "error": self._errors[path]}

    def _advise(self, path: Path) -> None:
        run, state = self._runs[path], self._units[path].state
        if state in ("held", "failed", "lost"):
            progress.say("`packjob why` says what to do.")
        if state.is_final and (not run.is_home or (path / "scratch/results").exists()):
            progress.say("Bring its results home with `packjob fetch`.")


@contextmanager
def _screen(is_live: bool) -> Iterator[Callable[[str, object], None]]:
    """A terminal is redrawn. A file gets a new table whenever the gist changes."""
    if is_live and sys.stdout.isatty():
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
