"""Read the `sweep` key: a list of rows, each of which expands to every combination of its lists."""

import itertools
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

from packjob.errors import InputError
from packjob.spec.parsing import quantities
from packjob.spec.parsing.document import Document, Keys
from packjob.spec.parsing.schema import VARIABLE
from packjob.spec.sweeps import exclusions, ranges
from packjob.spec.sweeps.exclusions import Exclusion, Values
from packjob.spec.sweeps.ranges import Distribution
from packjob.spec.templating.templates import Template
from packjob.spec.templating.variables import Namespace, Point, Scope

MAX_UNITS = 100_000

TABLES = ("env", "resources", "environment")
SAMPLES = "samples"

Given = Mapping[str, list[str] | Distribution]  # by flags


@dataclass(frozen=True)
class Row:
    index: int = 0
    keys: Keys = ()
    lists: dict[str, Values] = field(default_factory=dict)  # as written in the file
    overrides: dict[str, object] = field(default_factory=dict)
    exclusions: list[Exclusion] = field(default_factory=list)
    distributions: dict[str, Distribution] = field(default_factory=dict)  # their lists are empty
    samples: int | None = None

    def applied_to(self, document: Document) -> Document:
        data = dict(document.data) if isinstance(document.data, dict) else {}
        for key, value in self.overrides.items():
            original = data.get(key)
            data[key] = (
                original | value
                if isinstance(original, dict) and isinstance(value, dict)
                else value
            )
        return replace(
            document, data=data, overridden={key: (*self.keys, key) for key in self.overrides}
        )


@dataclass(frozen=True)
class Sweep:
    """Holds a sweep's rows and exclusions. A job without a sweep has one empty row."""

    place: str
    rows: list[Row]
    exclusions: list[Exclusion]  # those that apply to every row
    given: Given
    samples: int | None = None  # from a flag, so it overrides the rows'

    @classmethod
    def read(cls, document: Document, given: Given, samples: int | None = None) -> Self:
        written, place = document.at("sweep"), document.place("sweep")
        if written is None:
            return cls("--sweep", [Row(samples=_samples(document, SAMPLES))], [], given, samples)
        if written in ([], {}):
            raise InputError(
                f"{place}: it is empty. Write one like {{seed: [1, 2]}}, or remove it."
            )
        paths: list[Keys] = [("sweep",)]
        if isinstance(written, list):
            paths = [("sweep", n) for n in range(len(written))]
        rows, shared = list[Row](), list[Exclusion]()
        for path in paths:
            row = _row(document, path, len(rows))
            if row.exclusions and not (row.lists or row.overrides):
                shared += row.exclusions
            else:
                rows.append(row)
        return cls(place, rows or [Row()], shared, given, samples)

    @property
    def is_set(self) -> bool:
        return bool(self.rows[0].keys or self.given)

    @property
    def is_random(self) -> bool:
        return any(row.distributions or self._distributions(row) for row in self.rows)

    @cached_property
    def names(self) -> list[str]:
        return list(
            dict.fromkeys([*(name for row in self.rows for name in row.lists), *self.given])
        )

    def points(self, namespace: Namespace) -> Iterator[tuple[Row, Point]]:
        """Yield the points that are not excluded, with their variables in the order of `names`."""
        grids = [self._grid(row, namespace.given) for row in self.rows]
        draws = [self._draws(row, namespace.given) for row in self.rows]
        pairs = zip(grids, draws, strict=True)
        size = sum(math.prod(map(len, grid.values())) * len(drawn) for grid, drawn in pairs)
        if size > MAX_UNITS:
            raise InputError(
                f"{self.place}: it has {size:,} units, more than the limit of {MAX_UNITS:,}. "
                "Shorten a list, or submit it in parts with --var."
            )
        for exclusion in self.exclusions:
            exclusion.check(namespace.user_names)
        is_empty = True
        for row, grid, drawn in zip(self.rows, grids, draws, strict=True):
            for exclusion in row.exclusions:
                exclusion.check({*grid, *namespace.declared, *namespace.given})
            rules, listed = row.exclusions + self.exclusions, grid | row.lists
            for sample, values in itertools.product(drawn, itertools.product(*grid.values())):
                point = dict(zip(grid, values, strict=True)) | sample
                if rules:
                    scope = Scope(namespace, point)
                    if any(rule.matches(scope, listed) for rule in rules):
                        continue
                is_empty = False
                yield row, point
        if is_empty:
            raise InputError(f"{self.place}: every unit is excluded. Narrow `exclude`.")

    def _grid(self, row: Row, pins: Mapping[str, str]) -> dict[str, Values]:
        """Return each variable's values. One that is drawn has a placeholder, to keep its place."""
        given = {n: values if isinstance(values, list) else [] for n, values in self.given.items()}
        lists: dict[str, Sequence[str | Template]] = {**row.lists, **given}
        return {
            n: [pins[n]] if n in pins else [*lists[n]] or [""] for n in self.names if n in lists
        }

    def _draws(self, row: Row, pins: Mapping[str, str]) -> list[dict[str, str]]:
        """Return the samples, each with one value of every distribution."""
        if not (drawn := {n: it for n, it in self._distributions(row).items() if n not in pins}):
            return [{}]
        if not (count := self.samples or row.samples):
            name, first = next(iter(drawn.items()))
            raise InputError(
                f'{self.place}: "{name}" is drawn at random by {first.written}, and nothing says '
                "how often. Add `samples: 20` or --samples 20."
            )
        columns = [each.draws(name, count) for name, each in drawn.items()]
        return [dict(zip(drawn, values, strict=True)) for values in zip(*columns, strict=True)]

    def _distributions(self, row: Row) -> dict[str, Distribution]:
        both = {**row.distributions, **self.given}
        return {name: each for name, each in both.items() if isinstance(each, Distribution)}


def _row(document: Document, keys: Keys, index: int) -> Row:
    table, is_alone = document.at(*keys), len(keys) == 1
    if not isinstance(table, dict):
        raise InputError(
            f"{document.place(*keys)}: expected variables with their values. "
            "Write one like {lr: [0.1, 0.01], seed: 1}, or a list of those."
        )
    lists, overrides, drawn = dict[str, Values](), {}, {}
    for name, value in table.items():
        place = document.place(*keys, name)
        if name == "command" and is_alone:
            raise InputError(
                f"{place}: a list here could be words or commands. "
                "Write the sweep as rows, each with `- command: ...`."
            )
        if name == "command" or (name in TABLES and isinstance(value, dict)):
            overrides[name] = value
        elif name != "exclude":
            _check_variable(name, value, place, is_alone)
            if not isinstance(value, dict):
                lists[name] = exclusions.values(document, (*keys, name), value)
            elif isinstance(found := ranges.of_table(value, place), Distribution):
                lists[name], drawn[name] = [], found
            else:
                lists[name] = [*found]
    samples = _samples(document, SAMPLES)
    if drawn and isinstance(table.get(SAMPLES), str):  # otherwise it is a variable like any other
        samples = _samples(document, *keys, SAMPLES)
        del lists[SAMPLES]
    excluded = exclusions.read(document, (*keys, "exclude"))
    return Row(index, keys, lists, overrides, excluded, drawn, samples)


def _samples(document: Document, *keys: str | int) -> int | None:
    if (written := document.at(*keys)) is None:
        return None
    try:
        return quantities.whole(str(written).strip(), least=1, most=MAX_UNITS)
    except ValueError as error:
        raise InputError(f"{document.place(*keys)}: {error}") from None


def _check_variable(name: str, value: object, place: str, is_alone: bool) -> None:
    if not re.fullmatch(VARIABLE, name):
        raise InputError(f"{place}: use letters, digits, _ and . in a name, and [ ] around a list.")
    if isinstance(value, dict) and not (len(value) == 1 and all(value.values())):
        raise InputError(
            f"{place}: only {', '.join(TABLES)}, exclude and a range take a table. "
            "Write its values as [a, b], with quotes around one that starts with {."
        )
    if is_alone and isinstance(value, str) and "," in value and "{{" not in value:
        raise InputError(
            f'{place}: "{value}" could be one value or several. Write [{value}] or ["{value}"].'
        )
