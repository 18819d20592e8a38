"""The output of `status`: one run's units, or a list of runs in which a sweep has one row."""

import shutil
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from packjob import progress, records
from packjob.agent.records import Usage
from packjob.api.runs import RunStatus
from packjob.cli.views import report, tables
from packjob.runs.labels import Labels
from packjob.runs.results import values
from packjob.runs.unit import Phase, UnitStatus, tally

MAX_NOTES = 10

_HEADER = ["RUN", "UNIT", "STATE", "EXIT", "ATTEMPT", "JOB", "HOST", "TIME", "PEAK MEMORY"]
_GPU_HEADER = ["GPU USE", "GPU MEMORY"]
# If not all rows fit on the screen, the earlier states are shown.
_URGENCY = ("held", "failed", "lost", "running", "queued", "cancelled", "done")


def show(
    updates: Iterable[list[RunStatus]], is_list: bool, watch: bool, json: bool, of_site: bool
) -> None:
    """Print a table for each update that changes something, or JSON for the last one."""
    is_live = watch and not json and sys.stdout.isatty()
    with _screen(is_live) as draw:
        for runs in updates:
            if not json:
                text = _list(runs, of_site) if is_list else _units(runs[0], is_live)
                draw(text, _changing_part(runs))
    if json:
        documents = list(map(_json, runs))
        is_large = sum(len(each.units) for each in runs) > records.MANY
        print(records.dumps({"runs": documents} if is_list else documents[0], is_large), end="")
    elif not is_list:
        report.point_to_why(runs[0].units)
        if runs[0].needs_fetch and not (runs[0].run and runs[0].run.removal):
            progress.say("Get its results with `packjob fetch`.")


def _json(status: RunStatus) -> dict[str, object]:
    if status.run and status.units:
        return report.run_json(status.run, status.units)
    return {"run": status.path.name, "units": [], "error": str(status.error)}


def _list(runs: list[RunStatus], of_site: bool) -> str:
    errors = [f"{each.path.name}: {each.error}" for each in runs if each.error]
    errors += [f"{it.path.name}: {it.run.removal}" for it in runs if it.run and it.run.removal]
    header, rows = _HEADER, list(map(_summary, runs))
    header = _with_gpus(header, rows, [run.units for run in runs])
    labels = [Labels.read(run.path) for run in runs]
    if any(each != Labels() for each in labels):
        header = [header[0], "LABEL", "TAGS", *header[1:]]
        for row, own in zip(rows, labels, strict=True):
            row[1:1] = [own.label or "-", " ".join(own.tags) or "-"]
    if of_site:
        header = [header[0], "PROJECT", *header[1:]]
        for row, each in zip(rows, runs, strict=True):
            row.insert(1, each.run.record.project if each.run else "-")
    table = tables.table(header, [list(map(values.printable, row)) for row in rows])
    return "\n".join([table, *errors])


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
    header = _with_gpus(header, rows, [[unit] for unit in units])
    if status.run and status.run.graph:
        header = [header[0], "STEP", *header[1:]]
        for row, planned in zip(rows, (unit.run_unit.planned for unit in units), strict=True):
            row[1:2] = [f"{planned.step}", planned.short_name]
    return "\n".join([tables.table(header, rows), *notes])


def _with_gpus(
    header: list[str], rows: list[list[str]], of_rows: list[list[UnitStatus]]
) -> list[str]:
    """If a unit has GPUs, add the figures of each row's units, and return the longer header."""
    if not any(unit.gpus for units in of_rows for unit in units):
        return header
    for row, units in zip(rows, of_rows, strict=True):
        used = Usage.merged([unit.usage for unit in units] or [Usage()])
        sizes = (used.peak_gpu_memory_mib, used.gpu_memory_mib)
        memory = " of ".join(progress.size(mib << 20) for mib in sizes if mib is not None)
        row += ["-" if used.gpu_percent is None else f"{used.gpu_percent}%", memory or "-"]
    return [*header, *_GPU_HEADER]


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
