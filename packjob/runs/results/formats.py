"""Rows as text: for people, for programs and for spreadsheets."""

import csv
import io
import json
import re
from collections.abc import Mapping, Sequence

from packjob.runs.results import values
from packjob.runs.results.columns import Column, Columns
from packjob.runs.results.groups import Group
from packjob.runs.results.rows import Row

# Where a formula could start. In many countries a spreadsheet splits a line at semicolons.
_FORMULA = re.compile(r"""(?:^|(?<=;))(?=[ "]*[=+\-@])""")


def _for_json(fields: Mapping[str, object]) -> dict[str, object]:
    """JSON has no nan and no inf, so they become strings."""

    def held(value: object) -> object:
        if isinstance(value, dict):
            return _for_json(value)
        return str(value) if values.has_diverged(value) else value

    return {name: held(value) for name, value in fields.items()}


_encode = json.JSONEncoder(default=lambda row: _for_json(vars(row)), allow_nan=False).encode


def as_json(rows: Sequence[Row]) -> str:
    """A row on each line, since json is many times slower when it indents."""
    return '{"rows": [\n' + ",\n".join(map(_encode, rows)) + "\n]}\n"


def as_jsonl(rows: Sequence[Row]) -> str:
    return "".join(f"{_encode(row)}\n" for row in rows)


def as_csv(rows: Sequence[Row], columns: Columns) -> str:
    header = [column.label for column in columns.every]
    lines = [[column.value(row) for column in columns.every] for row in rows]
    if groups := [row for row in rows if isinstance(row, Group)]:
        header += [f"{end}({each.label})" for each in columns.figures for end in ("min", "max")]
        for line, group in zip(lines, groups, strict=True):
            for spread in (column.spread(group) for column in columns.figures):
                line += (spread.min, spread.max) if spread else (None, None)
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(map(_inert, header))
    writer.writerows(map(_inert, line) for line in lines)
    return text.getvalue()


def as_cells(
    rows: Sequence[Row], columns: Columns, variables: Sequence[str], has_units: bool
) -> tuple[list[str], list[list[str]]]:
    """The header and the body of a table that shows only these variables."""
    needed = {"unit": has_units, "run": has_units and len({row.run for row in rows}) > 1}
    names = [each for each in columns.fixed if needed.get(each.name)]
    swept = [each for each in columns.variables if each.name in variables]
    states = [each for each in columns.fixed if each.name not in (*needed, "total")]
    shown = [*names, *swept, *states, *columns.figures]
    header = [values.harmless(column.label) for column in shown]
    return header, [[_cell(column, row) for column in shown] for row in rows]


def _inert(value: str | float | None) -> str | float | None:
    if not isinstance(value, str):
        return value
    text = values.harmless(value)
    return text if values.number(text) is not None else _FORMULA.sub("'", text)


def _cell(column: Column, row: Row) -> str:
    if (value := column.value(row)) is None:
        return "-"
    if isinstance(value, str):
        return values.harmless(value)
    if not isinstance(row, Group):
        return _rounded(value)
    if column.label == "done":
        return f"{row.done}/{row.total}"
    spread = column.spread(row)
    assert spread is not None
    ends = f" [{_rounded(spread.min)}, {_rounded(spread.max)}]" if spread.count > 1 else ""
    return _rounded(value) + ends + (f" n={spread.count}" if spread.count < row.done else "")


def _rounded(figure: float) -> str:
    return str(figure) if isinstance(figure, int) else f"{figure:.6g}"
