"""Merge rows into groups, with the median, minimum and maximum of each metric."""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass

from packjob.runs.results import values
from packjob.runs.results.rows import Row

# A group's state is the first of these that any of its rows has.
_STATES = ("failed", "lost", "held", "running", "queued", "cancelled", "done")


@dataclass(frozen=True)
class Spread:
    """Sums up several values. If any is nan or inf, so is the median. min and max skip nan."""

    median: float
    min: float
    max: float
    count: int


@dataclass(frozen=True)
class Group(Row):
    """Merges rows: `seconds` and `metrics` are medians, and `vars` are those that all share."""

    done: int
    total: int
    seconds_spread: Spread | None
    metrics_spread: dict[str, Spread | None]


def by_unit(rows: Iterable[Row]) -> list[Group]:
    """Merge the repeats of each unit."""
    return [
        _merge(each[0].unit, each)
        for each in _split(rows, lambda row: (row.run, row.step, row.unit))
    ]


def by_variables(names: Sequence[str], rows: Iterable[Row]) -> list[Group]:
    """Return one group for each combination of these variables' values."""
    parts = _split(rows, lambda row: (row.step, *map(row.vars.get, names)))
    return [_merge(title(names, each[0]), each) for each in parts]


def title(names: Sequence[str], row: Row) -> str:
    return ",".join(f"{name}={row.vars.get(name, '-')}" for name in names)


def _split(rows: Iterable[Row], key: Callable[[Row], Hashable]) -> Iterable[list[Row]]:
    parts = defaultdict(list)
    for row in rows:
        parts[key(row)].append(row)
    return parts.values()


def _merge(unit: str, rows: list[Row]) -> Group:
    first, done = rows[0], [row for row in rows if row.state == "done"]
    seconds = _spread(row.seconds for row in done)
    metrics = {name: _spread(row.metrics[name] for row in done) for name in first.metrics}
    return Group(
        unit=unit,
        run=first.run if all(row.run == first.run for row in rows) else None,
        repeat=None,
        state=min((row.state for row in rows), key=_STATES.index),
        seconds=seconds.median if seconds else None,
        vars=_shared([row.vars for row in rows]),
        origin=_shared([row.origin for row in rows]),
        packages=_shared([row.packages for row in rows]),
        metrics={name: spread.median if spread else None for name, spread in metrics.items()},
        step=first.step,
        reused_from=first.reused_from
        if all(it.reused_from == first.reused_from for it in rows)
        else None,
        done=len(done),
        total=len(rows),
        seconds_spread=seconds,
        metrics_spread=metrics,
    )


def _shared(tables: list[dict[str, str]]) -> dict[str, str]:
    return {k: v for k, v in tables[0].items() if all(each.get(k) == v for each in tables)}


def _spread(numbers: Iterable[float | None]) -> Spread | None:
    if not (given := [number for number in numbers if number is not None]):
        return None
    known = sorted(number for number in given if not math.isnan(number)) or [math.nan]
    if not_finite := list(filter(values.is_not_finite, given)):
        return Spread(sum(not_finite), known[0], known[-1], len(given))  # inf and -inf give nan
    low, high = known[(len(known) - 1) // 2], known[len(known) // 2]
    # Halved first, because the sum of two finite numbers may not be.
    return Spread(low if low == high else low / 2 + high / 2, known[0], known[-1], len(known))
