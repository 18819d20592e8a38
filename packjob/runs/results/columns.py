"""A table's columns, the names that flags know them by, and sorting by them."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Self

from packjob.errors import InputError, suggestion
from packjob.runs.results import values
from packjob.runs.results.groups import Group, Spread
from packjob.runs.results.rows import Row

_OF_ROWS = ("unit", "run", "repeat", "state")
_OF_GROUPS = ("unit", "run", "state", "done", "total")
_FIXED = {*_OF_ROWS, *_OF_GROUPS, "seconds"}
# A name that starts so would read as another column's, or as a descending sort.
_TAKEN_STARTS = ("vars.", "metrics.", "min(", "max(", "-")


class Kind(StrEnum):
    FIXED = "fixed"
    VARIABLE = "vars"
    METRIC = "metrics"


@dataclass(frozen=True)
class Column:
    kind: Kind
    name: str
    label: str  # no other column has it

    def value(self, row: Row) -> str | float | None:
        tables = {Kind.FIXED: vars(row), Kind.VARIABLE: row.vars, Kind.METRIC: row.metrics}
        return tables[self.kind].get(self.name)

    def spread(self, group: Group) -> Spread | None:
        return group.metrics_spread[self.name] if self.kind == Kind.METRIC else group.seconds_spread


@dataclass(frozen=True)
class Columns:
    fixed: list[Column]
    variables: list[Column]
    figures: list[Column]  # the wall time, and then the metrics

    @classmethod
    def of(cls, rows: Sequence[Row], is_grouped: bool = False) -> Self:
        variables = dict.fromkeys(name for row in rows for name in row.vars)
        metrics = rows[0].metrics if rows else {}

        def column(kind: Kind, name: str) -> Column:
            is_shared = name in _FIXED or (name in variables and name in metrics)
            is_clear = name and not is_shared and not name.startswith(_TAKEN_STARTS)
            return Column(kind, name, name if is_clear or kind == Kind.FIXED else f"{kind}.{name}")

        return cls(
            [column(Kind.FIXED, name) for name in (_OF_GROUPS if is_grouped else _OF_ROWS)],
            [column(Kind.VARIABLE, name) for name in variables],
            [column(Kind.FIXED, "seconds"), *(column(Kind.METRIC, name) for name in metrics)],
        )

    @property
    def every(self) -> list[Column]:
        return [*self.fixed, *self.variables, *self.figures]

    def variable(self, flag: str, name: str) -> Column:
        return _find(flag, name, "variable", self.variables)

    def figure(self, flag: str, name: str) -> Column:
        return _find(flag, name, "metric", self.figures)

    def ordered(self, rows: Sequence[Row], keys: Sequence[str]) -> list[Row]:
        """By the first key, and then the next. -KEY is descending.

        In both directions nan and inf come after the numbers, and missing values last.
        """
        result = list(rows)
        for key in reversed(keys):
            column = _find("--sort", key.removeprefix("-"), "column", self.every)
            cells = [(column.value(row), row) for row in result]
            diverged = [row for value, row in cells if values.has_diverged(value)]
            missing = [row for value, row in cells if value is None]
            known = [
                (values.rank(value), row)
                for value, row in cells
                if value is not None and not values.has_diverged(value)
            ]
            known.sort(key=lambda pair: pair[0], reverse=key.startswith("-"))
            result = [row for _, row in known] + diverged + missing
        return result


def _find(flag: str, name: str, noun: str, among: list[Column]) -> Column:
    exact = [each for each in among if name in (each.label, f"{each.kind}.{each.name}")]
    fitting = exact or [each for each in among if each.name == name]
    if len(fitting) == 1:
        return fitting[0]
    if fitting:
        choices = " or ".join(each.label for each in fitting)
        raise InputError(f'{flag}: "{name}" is both a variable and a metric. Write {choices}.')
    labels = [values.harmless(each.label) for each in among]
    remedy = suggestion(name, labels) if labels else "Leave the flag out: the run has none."
    raise InputError(f'{flag}: there is no {noun} "{name}". {remedy}')
