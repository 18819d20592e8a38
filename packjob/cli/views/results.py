"""The output of `results`: a table, or curves."""

import math
import shutil
from pathlib import Path

from packjob import progress, records
from packjob.api import results as api
from packjob.api.results import ResultTable
from packjob.cli.views import tables
from packjob.runs.results import formats, values
from packjob.runs.results.chart import Chart
from packjob.runs.results.curves import Curve, as_bars
from packjob.runs.results.published import MetricChange
from packjob.runs.run import Run

LEAST_BARS = 20
MAX_CHANGES = 10


def table(found: ResultTable, form: str, has_units: bool) -> None:
    if form == "csv":
        print(formats.as_csv(found.rows, found.columns), end="")
    elif form != "text":
        print((formats.as_json if form == "json" else formats.as_jsonl)(found.rows), end="")
    else:
        print(
            tables.table(*formats.as_cells(found.rows, found.columns, found.variables, has_units))
        )
        count = len({name for row in found.ungrouped for name in row.packages})
        if count > formats.MAX_PACKAGES:
            progress.say(f"In all, {count} packages differ. --csv and --json list them.")


def reproduction(run: Run | None) -> bool | None:
    """Say whether the rerun of an export has given the export's metrics, and return that."""
    if not run or not (found := api.reproduction(run)):
        return None
    origin, count = run.record.origin, progress.counted(found.count, "value")
    file = Path(origin.file).name if origin and origin.file else "the export"
    rest = f" {progress.counted(found.unfinished, 'row')} to come." if found.unfinished else ""
    if found.changes:
        progress.say(f"The metrics differ from {file} in {len(found.changes)} of {count}.{rest}")
    elif found.count:
        progress.say(f"The metrics are the same as in {file}: {count} compared.{rest}")
    elif not found.unfinished:
        progress.say(f"Neither this run nor {file} has metrics to compare.")
    for change in found.changes[:MAX_CHANGES]:
        progress.say(f"  {values.printable(_describe(change, run))}")
    if found.changes[MAX_CHANGES:]:
        progress.say(f"  and more, which `packjob diff {file} {run.path.name}` lists")
    return found.is_same


def _describe(change: MetricChange, run: Run) -> str:
    result, before, after = change.result, change.before, change.after
    where = [result.title] * run.is_sweep + [f"#{result.repeat}"] * bool(result.repeat)
    text = " -> ".join("-" if value is None else str(value) for value in (before, after))
    if (
        before
        and after is not None
        and math.isfinite(percent := (after - before) / abs(before) * 100.0)
    ):
        text += f" ({percent:+.4g}%)"
    return f"[{' '.join(where)}] " * bool(where) + f"{change.metric}: {text}"


def drew(chart: Chart, path: Path) -> None:
    progress.say(values.printable(f"Drew {chart.y} against {chart.x.label} in {path}"))


def curves(found: list[Curve], json: bool) -> None:
    if json:
        print(records.dumps({"curves": list(map(_curve_json, found))}, is_large=True), end="")
        return
    header = ["unit", "count", "first", "last"]
    rows = [
        [
            values.printable(it.title),
            str(len(it.values)),
            f"{it.values[0]:.6g}",
            f"{it.values[-1]:.6g}",
        ]
        for it in found
    ]
    used = max(map(len, tables.table(header, rows).splitlines()))
    bars = as_bars(found, max(shutil.get_terminal_size().columns - used - 3, LEAST_BARS))
    rows = [[*row, own] for row, own in zip(rows, bars, strict=True)]
    print(tables.table([*header, values.printable(found[0].metric)], rows))


def _curve_json(curve: Curve) -> dict[str, object]:
    return {
        "metric": curve.metric,
        "run": curve.run,
        "unit": curve.unit,
        "repeat": curve.repeat,
        "values": list(map(formats.json_number, curve.values)),
    }
