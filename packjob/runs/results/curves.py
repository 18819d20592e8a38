"""Read every value that a metric's pattern matches in a log, in the order of printing."""

import math
import re
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from packjob.agent.metrics import numerals, printed
from packjob.runs.results import patterns
from packjob.runs.results.problems import Problems
from packjob.runs.results.unit_files import Repeat, UnitFiles

_BARS = "▁▂▃▄▅▆▇█"


@dataclass(frozen=True)
class Curve:
    metric: str
    run: str
    unit: str  # with its step
    repeat: int
    title: str  # tells it apart from the others
    values: list[float]

    def thinned(self, count: int) -> list[float]:
        """Return at most `count` means. A part with nan or inf in it is nan."""
        size = max(math.ceil(len(self.values) / count), 1)
        parts = (self.values[at : at + size] for at in range(0, len(self.values), size))
        return [statistics.mean(it) if all(map(math.isfinite, it)) else math.nan for it in parts]


def read(
    unit: UnitFiles, title: str, metric: str | None, given: Sequence[str], problems: Problems
) -> Iterator[Curve]:
    """Yield a curve for each repeat that has printed the metric, or for each of its metrics."""
    for name, pattern in patterns.compile_all(unit.patterns, given).items():
        for number, repeat in enumerate(unit.each_repeat() if metric in (None, name) else ()):
            attempts = [*(replace(repeat, folder=folder) for folder in unit.resumed), repeat]
            if found := [value for it in attempts for value in _values(it, pattern, problems)]:
                own = f"{title} #{number}" if unit.repeats > 1 else title
                yield Curve(name, unit.run, unit.name, number, own, found)


def _values(repeat: Repeat, pattern: re.Pattern[str], problems: Problems) -> list[float]:
    """Return the values in the first of a repeat's logs that has any."""
    for log in repeat.logs():
        try:
            parsed = list(map(numerals.parse_metric, printed.all_matches(log, pattern)))
        except OSError as error:
            problems.add_unreadable(log, error)
            break
        if found := [float(value) for value in parsed if value is not None]:
            return found
    return []


def limits(series: Sequence[Sequence[float]]) -> tuple[float, float]:
    """Return the lowest finite value, and how far the highest is above it."""
    finite = [value for each in series for value in each if math.isfinite(value)] or [0]
    return min(finite), min(max(finite) - min(finite), 1e308) or 1


def as_bars(curves: Sequence[Curve], width: int) -> list[str]:
    """Draw each curve as one line of text, all to the same height. A `!` stands for nan or inf."""
    low, span = limits(series := [curve.thinned(width) for curve in curves])

    def bar(value: float) -> str:
        top = len(_BARS) - 1
        return "!" if math.isnan(value) else _BARS[round(min((value - low) / span, 1) * top)]

    return ["".join(map(bar, each)) for each in series]
