"""Format rows as a table's cells, as JSON or as CSV."""

import csv
import io
import json
import re
from collections.abc import Sequence

from packjob.agent.metrics import numerals
from packjob.runs.results import values
from packjob.runs.results.columns import Column, Columns, Kind
from packjob.runs.results.groups import Group, Spread
from packjob.runs.results.rows import Row

MAX_PACKAGES = 5  # in the terminal

# Where a formula could start. In many countries a spreadsheet splits a line at semicolons.
_FORMULA = re.compile(r"""(?:^|(?<=;))(?=[ "]*[=+\-@])""")


_encode = json.JSONEncoder(allow_nan=False).encode


def as_json(rows: Sequence[Row]) -> str:
    """Put a row on each line, since json is many times slower when it indents."""
    return '{"rows": [\n' + ",\n".join(map(_json_row, rows)) + "\n]}\n"


def as_jsonl(rows: Sequence[Row]) -> str:
    return "".join(f"{_json_row(row)}\n" for row in rows)


def as_csv(rows: Sequence[Row], columns: Columns) -> str:
    header = [column.label for column in columns.all]
    lines = [[column.value(row) for column in columns.all] for row in rows]
    if groups := [row for row in rows if isinstance(row, Group)]:
        header += [f"{end}({each.label})" for each in columns.measures for end in ("min", "max")]
        for line, group in zip(lines, groups, strict=True):
            for spread in (column.spread(group) for column in columns.measures):
                line += (spread.min, spread.max) if spread else (None, None)
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_escape_formula, header))
    writer.writerows(map(_escape_formula, line) for line in lines)
    return text.getvalue()


def as_cells(
    rows: Sequence[Row], columns: Columns, variables: Sequence[str], has_units: bool
) -> tuple[list[str], list[list[str]]]:
    """Return the header and the body of a table that shows only these variables."""
    needed = {
        "step": True,
        "unit": has_units,
        "run": has_units and len({row.run for row in rows}) > 1,
    }
    names = [each for each in columns.fixed if needed.get(each.name)]
    swept = [each for each in columns.variables if each.name in variables]
    states = [each for each in columns.fixed if each.name not in (*needed, "total")]
    packages = [each for each in columns.origins if each.kind == Kind.PACKAGE]
    origins = [each for each in columns.origins if each not in packages[MAX_PACKAGES:]]
    shown = [*names, *origins, *swept, *states, *columns.measures]
    header = [values.printable(column.label) for column in shown]
    return header, [[_cell(column, row) for column in shown] for row in rows]


def as_dict(row: Row) -> dict[str, object]:
    return {
        "unit": row.unit,
        "step": row.step,
        "run": row.run,
        "reused_from": row.reused_from,
        "repeat": row.repeat,
        "state": row.state,
        "seconds": row.seconds,
        "vars": dict(row.vars),
        "metrics": row.metrics,
        **row.origin,
        **({"packages": row.packages} if row.packages else {}),
    }


def _json_row(row: Row) -> str:
    metrics = {name: json_number(value) for name, value in row.metrics.items()}
    fields = as_dict(row) | {"seconds": json_number(row.seconds), "metrics": metrics}
    if not isinstance(row, Group):
        return _encode(fields)
    spreads = {name: _json_spread(spread) for name, spread in row.metrics_spread.items()}
    counts = {"done": row.done, "total": row.total}
    return _encode(
        {
            **fields,
            **counts,
            "seconds_spread": _json_spread(row.seconds_spread),
            "metrics_spread": spreads,
        }
    )


def _json_spread(spread: Spread | None) -> dict[str, float | str | None] | None:
    if spread is None:
        return None
    median, least, most = map(json_number, (spread.median, spread.min, spread.max))
    return {"median": median, "min": least, "max": most, "count": spread.count}


def json_number(value: float | None) -> float | str | None:
    """JSON has no nan and no inf, so they become strings."""
    return str(value) if values.is_not_finite(value) else value


def _escape_formula(value: str | float | None) -> str | float | None:
    if not isinstance(value, str):
        return value
    text = values.printable(value)
    return text if numerals.parse_number(text) is not None else _FORMULA.sub("'", text)


def _cell(column: Column, row: Row) -> str:
    if (value := column.value(row)) is None:
        return "-"
    if isinstance(value, str):
        return values.printable(value)
    if not isinstance(row, Group):
        return _rounded(value)
    if column.label == "done":
        return f"{row.done}/{row.total}"
    spread = column.spread(row)
    assert spread is not None
    ends = f" [{_rounded(spread.min)}, {_rounded(spread.max)}]" if spread.count > 1 else ""
    return _rounded(value) + ends + (f" n={spread.count}" if spread.count < row.done else "")


def _rounded(number: float) -> str:
    return str(number) if isinstance(number, int) else f"{number:.6g}"
