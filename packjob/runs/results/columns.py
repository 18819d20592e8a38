"""Name a table's columns, find them by the names that flags give, and sort by them."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Self, cast

from packjob.errors import InputError, suggestion
from packjob.runs.results import values
from packjob.runs.results.groups import Group, Spread
from packjob.runs.results.rows import Row

_OF_ROWS = ("unit", "run", "repeat", "state")
_OF_GROUPS = ("unit", "run", "state", "done", "total")
_ORIGINS = ("label", "commit", "code", "command")
_FIXED = {*_OF_ROWS, *_OF_GROUPS, "seconds"}
# A name that starts so would read as another column's, or as a descending sort.
_RESERVED_PREFIXES = ("vars.", "metrics.", "packages.", "min(", "max(", "-")


class Kind(StrEnum):
    FIXED = "fixed"
    VARIABLE = "vars"
    METRIC = "metrics"
    ORIGIN = "origin"
    PACKAGE = "packages"


@dataclass(frozen=True)
class Column:
    kind: Kind
    name: str
    label: str  # unique among the columns

    def value(self, row: Row) -> str | float | None:
        table = vars(row) if self.kind == Kind.FIXED else getattr(row, self.kind)
        return cast(str | float | None, table.get(self.name))

    def spread(self, group: Group) -> Spread | None:
        return group.metrics_spread[self.name] if self.kind == Kind.METRIC else group.seconds_spread


@dataclass(frozen=True)
class Columns:
    fixed: list[Column]
    variables: list[Column]
    measures: list[Column]  # the wall time, and then the metrics
    origins: list[Column]  # and then the packages, in a table of several runs

    @classmethod
    def of(cls, rows: Sequence[Row], is_grouped: bool = False) -> Self:
        variables = dict.fromkeys(name for row in rows for name in row.vars)
        metrics = rows[0].metrics if rows else {}

        origins = dict.fromkeys(name for row in rows for name in row.origin)
        packages = dict.fromkeys(name for row in rows for name in row.packages)
        steps = ["step"] if any(row.step for row in rows) else []

        def column(kind: Kind, name: str) -> Column:
            is_shared = name in _FIXED or name in steps or name in origins
            is_shared |= name in variables and name in metrics
            is_unambiguous = name and not is_shared and not name.startswith(_RESERVED_PREFIXES)
            return Column(
                kind, name, name if is_unambiguous or kind == Kind.FIXED else f"{kind}.{name}"
            )

        return cls(
            [
                column(Kind.FIXED, name)
                for name in (*steps, *(_OF_GROUPS if is_grouped else _OF_ROWS))
            ],
            [column(Kind.VARIABLE, name) for name in variables],
            [column(Kind.FIXED, "seconds"), *(column(Kind.METRIC, name) for name in metrics)],
            [Column(Kind.ORIGIN, name, name) for name in _ORIGINS if name in origins]
            + [Column(Kind.PACKAGE, name, f"packages.{name}") for name in packages],
        )

    @property
    def all(self) -> list[Column]:
        return [*self.fixed, *self.origins, *self.variables, *self.measures]

    def variable(self, flag: str, name: str) -> Column:
        return _find(flag, name, "variable", self.variables)

    def measure(self, flag: str, name: str) -> Column:
        return _find(flag, name, "metric", self.measures)

    def sort(self, rows: Sequence[Row], keys: Sequence[str]) -> list[Row]:
        """Return the rows sorted by the first key, and then by the next. -KEY is descending.

        In both directions nan and inf come after the numbers, and missing values last.
        """
        result = list(rows)
        for key in reversed(keys):
            column = _find("--sort", key.removeprefix("-"), "column", self.all)
            cells = [(column.value(row), row) for row in result]
            not_finite = [row for value, row in cells if values.is_not_finite(value)]
            missing = [row for value, row in cells if value is None]
            known = [
                (values.sort_key(value), row)
                for value, row in cells
                if value is not None and not values.is_not_finite(value)
            ]
            known.sort(key=lambda pair: pair[0], reverse=key.startswith("-"))
            result = [row for _, row in known] + not_finite + missing
        return result


def _find(flag: str, name: str, noun: str, among: list[Column]) -> Column:
    exact = [each for each in among if name in (each.label, f"{each.kind}.{each.name}")]
    matching = exact or [each for each in among if each.name == name]
    if len(matching) == 1:
        return matching[0]
    if matching:
        choices = " or ".join(each.label for each in matching)
        raise InputError(f'{flag}: "{name}" is both a variable and a metric. Write {choices}.')
    labels = [values.printable(each.label) for each in among]
    remedy = suggestion(name, labels) if labels else "Leave the flag out: the run has none."
    raise InputError(f'{flag}: there is no {noun} "{name}". {remedy}')
