"""The output of `status`: one run's units, or a list of runs in which a sweep has one row."""

import shutil
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from packjob import progress, records
from packjob.api.runs import RunStatus
from packjob.cli.views import report, tables
from packjob.runs.labels import Labels
from packjob.runs.unit import Phase, UnitStatus, tally

MAX_NOTES = 10

_HEADER = ["RUN", "UNIT", "STATE", "EXIT", "ATTEMPT", "JOB", "HOST", "TIME", "PEAK MEMORY"]
# If not all rows fit on the screen, the earlier states are shown.
_URGENCY = ("held", "failed", "lost", "running", "queued", "cancelled", "done")


def show(updates: Iterable[list[RunStatus]], is_list: bool, watch: bool, json: bool) -> None:
    """Print a table for each update that changes something, or JSON for the last one."""
    is_live = watch and not json and sys.stdout.isatty()
    with _screen(is_live) as draw:
        for runs in updates:
            if not json:
                draw(_list(runs) if is_list else _units(runs[0], is_live), _changing_part(runs))
    if json:
        documents = list(map(_json, runs))
        is_large = sum(len(each.units) for each in runs) > records.MANY
        print(records.dumps({"runs": documents} if is_list else documents[0], is_large), end="")
    elif not is_list:
        report.point_to_why(runs[0].units)
        if runs[0].needs_fetch:
            progress.say("Get its results with `packjob fetch`.")


def _json(status: RunStatus) -> dict[str, object]:
    if status.run and status.units:
        return report.run_json(status.run, status.units)
    return {"run": status.path.name, "units": [], "error": str(status.error)}


def _list(runs: list[RunStatus]) -> str:
    errors = [f"{each.path.name}: {each.error}" for each in runs if each.error]
    header, rows = _HEADER, list(map(_summary, runs))
    labels = [Labels.read(run.path) for run in runs]
    if any(each != Labels() for each in labels):
        header = [header[0], "LABEL", "TAGS", *header[1:]]
        for row, own in zip(rows, labels, strict=True):
            row[1:1] = [own.label or "-", " ".join(own.tags) or "-"]
    return "\n".join([tables.table(header, rows), *errors])


def _summary(status: RunStatus) -> list[str]:
    if len(units := status.units) == 1:
        return _row(status.path.name, units[0])
    cells = [progress.counted(len(units), "unit"), tally(units)] if units else ["-", "?"]
    return [status.path.name, *cells, *["-"] * (len(_HEADER) - 3)]


def _units(status: RunStatus, is_live: bool) -> str:
    units, notes = status.units, [str(status.error)] if status.error else _notes(status.units)
    room = max(shutil.get_terminal_size().lines - len(notes) - 2, 1)
    if is_live and len(units) > room:
        units = sorted(units, key=lambda unit: _URGENCY.index(unit.state))[:room]
    header, rows = _HEADER, [_row(status.path.name, unit) for unit in units]
    if status.run and status.run.graph:
        header = [_HEADER[0], "STEP", *_HEADER[1:]]
        for row, planned in zip(rows, (unit.run_unit.planned for unit in units), strict=True):
            row[1:2] = [f"{planned.step}", planned.short_name]
    return "\n".join([tables.table(header, rows), *notes])


def _changing_part(runs: list[RunStatus]) -> object:
    """Return what is worth a new table, which leaves out the time and the memory."""
    return [
        (
            str(each.error),
            [(u.state, u.phase, u.attempts, u.job_id, u.host, u.detail) for u in each.units],
        )
        for each in runs
    ]


def _row(run: str, unit: UnitStatus) -> list[str]:
    took = None if unit.seconds is None else tables.duration(unit.seconds)
    peak = progress.size(unit.peak_memory_mib << 20) if unit.peak_memory_mib else "-"
    memory = f"{peak} of {progress.size(unit.memory_mib << 20)}"
    cells = [
        _state(unit),
        unit.exit_code,
        unit.attempts or None,
        unit.job_id,
        unit.host,
        took,
        memory,
    ]
    return [run, unit.name, *("-" if cell is None else str(cell) for cell in cells)]


def _state(unit: UnitStatus) -> str:
    if unit.run_unit.record.reused:
        return f"{unit.state} (reused)"
    if unit.phase not in (Phase.SENDING, Phase.UNPACKING):
        return unit.state
    return f"{unit.state} ({unit.phase}{'' if unit.percent is None else f' {unit.percent}%'})"


def _notes(units: list[UnitStatus]) -> list[str]:
    if len(units) == 1:
        return [*filter(None, [units[0].detail])]
    names: dict[str, list[str]] = {}
    for unit in units:
        if origin := unit.run_unit.record.reused:
            names.setdefault(f"reused from run {origin.run}", []).append(unit.name)
        elif unit.detail and (unit.blocker or unit.state != "cancelled"):
            names.setdefault(unit.detail, []).append(unit.name)
    notes = [f"{report.and_others(own)}: {detail}" for detail, own in names.items()]
    return [*notes[:MAX_NOTES], tally(units)]


@contextmanager
def _screen(is_live: bool) -> Iterator[Callable[[str, object], None]]:
    """Yield a function that redraws a terminal, or else prints a table whenever `key` changes."""
    if is_live:
        from rich.live import Live
        from rich.text import Text

        with Live(auto_refresh=False) as live:
            yield lambda text, _: live.update(Text(text), refresh=True)
        return
    shown: list[object] = []

    def draw(text: str, key: object) -> None:
        if shown != [key]:
            shown[:] = [key]
            print(text, flush=True)

    yield draw
