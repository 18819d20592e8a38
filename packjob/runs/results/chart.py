"""Arrange rows as a chart: a metric against a variable, with a line for each value of the rest."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from packjob.agent.metrics import numerals
from packjob.errors import InputError
from packjob.runs.results import groups, values
from packjob.runs.results.columns import Column, Columns
from packjob.runs.results.groups import Group, Spread
from packjob.runs.results.rows import Row

MAX_LINES = 20

Scale = Literal["linear", "log", "symlog", "categories"]


@dataclass(frozen=True)
class Axis:
    label: str
    scale: Scale
    positions: dict[str, float]  # of each value as it was typed, from left to right


@dataclass(frozen=True)
class Point:
    x: float
    spread: Spread | None  # None: no repeat gave a value, or one gave nan or inf
    is_complete: bool  # whether every repeat gave a number
    has_diverged: bool = False


@dataclass(frozen=True)
class Chart:
    x: Axis
    y: str
    lines: dict[str, list[Point]]
    notes: list[str]  # one for each point that is not complete


def build(
    rows: Sequence[Row], columns: Columns, variables: Sequence[str], x: str | None, y: str | None
) -> Chart:
    """Return a chart in which the rows that agree in all of `variables` make one point."""
    x_column = columns.variable("--x", x) if x else _default_x(rows, columns, variables)
    y_column = columns.measure("--y", y) if y else _default_y(rows, columns)
    axis = _axis(x_column.label, [_text(x_column, row) for row in rows])
    # A variable with a single value at each x, as in a sweep of rows, would only break the line up.
    others = [
        name
        for name in variables
        if len({(_text(x_column, row), row.vars.get(name)) for row in rows}) > len(axis.positions)
    ]
    if x_column in columns.variables:
        merged = groups.by_variables([*others, x_column.name], rows)
    else:
        merged = groups.by_unit(rows)

    lines: dict[str, list[Point]] = {}
    notes = []
    for group in sorted(merged, key=lambda group: axis.positions[_text(x_column, group)]):
        spread = y_column.spread(group)
        has_diverged = spread is not None and values.is_not_finite(spread.median)
        is_complete = spread is not None and spread.count == group.total and not has_diverged
        position = axis.positions[_text(x_column, group)]
        point = Point(position, None if has_diverged else spread, is_complete, has_diverged)
        lines.setdefault(groups.title(others, group), []).append(point)
        if not is_complete:
            notes.append(_note(group, spread))
    if len(lines) > MAX_LINES:
        raise InputError(
            f"--plot: {len(lines)} lines are more than the limit of {MAX_LINES}. "
            f"Name the variables to keep with --by, such as --by {x_column.name}."
        )
    return Chart(axis, y_column.label, lines, notes)


def _default_x(rows: Sequence[Row], columns: Columns, variables: Sequence[str]) -> Column:
    """Choose a numeric variable before a text, and then by the most values; or else the unit."""

    def preference(column: Column) -> tuple[bool, int]:
        axis = _axis(column.label, [_text(column, row) for row in rows])
        return len(axis.positions) > 1 and axis.scale != "categories", len(axis.positions)

    swept = [column for column in columns.variables if column.name in variables]
    return max(swept, key=preference, default=columns.fixed[0])


def _default_y(rows: Sequence[Row], columns: Columns) -> Column:
    seconds, *metrics = columns.measures
    done = [row for row in rows if row.state == "done"]
    return next((m for m in metrics if any(m.value(row) is not None for row in done)), seconds)


def _axis(label: str, texts: list[str]) -> Axis:
    numbers = {text: numerals.parse_number(text) for text in dict.fromkeys(texts)}
    known = sorted((number, text) for text, number in numbers.items() if number is not None)
    if len({number for number, _ in known}) < len(numbers):
        return Axis(label, "categories", {text: position for position, text in enumerate(numbers)})
    sizes = [number for number, _ in known]
    scale: Scale = "log" if _is_geometric(sizes) else "linear"
    if sizes[0] == 0 and _is_geometric(sizes[1:]):
        scale = "symlog"  # as for weight decays of 0, 1e-4, 1e-3 and 1e-2
    return Axis(label, scale, {text: number for number, text in known})


def _is_geometric(numbers: list[float]) -> bool:
    """Return whether a log axis spaces them clearly more evenly, as it does 1, 3, 10, 30."""
    if len(numbers) < 3 or numbers[0] <= 0:
        return False
    steps = [high - low for low, high in pairwise(numbers)]
    ratios = [math.log(high / low) for low, high in pairwise(numbers)]
    return max(steps) * min(ratios) > 1.5 * min(steps) * max(ratios)


def _text(column: Column, row: Row) -> str:
    return "-" if (value := column.value(row)) is None else str(value)


def _note(group: Group, spread: Spread | None) -> str:
    if spread and values.is_not_finite(spread.median):
        return f"{values.shorten(group.unit, 60)}: {spread.median}"
    had = f"{spread.count} of {group.total} repeats" if spread else "no value"
    cause = "done without this metric" if group.state == "done" else group.state
    return f"{values.shorten(group.unit, 60)}: {had} ({cause})"
