"""The output of `results`: a table, or curves."""

import shutil
from pathlib import Path

from packjob import progress, records
from packjob.api.results import ResultTable
from packjob.cli.views import tables
from packjob.runs.results import formats, values
from packjob.runs.results.chart import Chart
from packjob.runs.results.curves import Curve, as_bars

LEAST_BARS = 20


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
