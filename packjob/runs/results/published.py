"""The metrics that an export carries, and their comparison with those of a rerun."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from packjob import progress, records
from packjob.agent.metrics import numerals
from packjob.backends.job_status import State
from packjob.runs.labels import Labels
from packjob.runs.record import MAX_BYTES, RunRecord
from packjob.runs.results import summaries
from packjob.runs.results.curves import Curve
from packjob.runs.results.formats import json_number
from packjob.runs.results.problems import Problems
from packjob.runs.results.rows import Row
from packjob.runs.results.source import Title
from packjob.runs.results.summaries import Summary
from packjob.runs.unit import RunUnit, select_units, within_steps
from packjob.spec.units import Unit

VERSION = 1


@dataclass(frozen=True)
class Result:
    """One repeat of one unit."""

    unit: str  # within its step
    step: str | None
    repeat: int
    state: State
    seconds: float | None
    metrics: dict[str, int | float | None]
    curves: dict[str, list[float]] = field(default_factory=dict)

    @property
    def title(self) -> str:
        return self.unit if self.step in (None, self.unit) else f"{self.step},{self.unit}"


@dataclass(frozen=True)
class Published:
    results: list[Result]
    excluded: list[str] = field(default_factory=list)  # the patterns of `--exclude`

    @classmethod
    def read(cls, path: Path, remedy: str) -> Self:
        stored = records.read(path, cls, VERSION, remedy, MAX_BYTES)
        results = [replace(each, metrics=_in_range(each.metrics)) for each in stored.results]
        return replace(stored, results=results)

    def dumps(self, with_curves: bool = True) -> str:
        results = [
            vars(each)
            | {
                "metrics": {name: json_number(value) for name, value in each.metrics.items()},
                "curves": {
                    k: [*map(json_number, v)] for k, v in each.curves.items() if with_curves
                },
            }
            for each in self.results
        ]
        content = {"version": VERSION, "results": results, "excluded": self.excluded}
        return records.dumps(content, is_large=True)


@dataclass(frozen=True)
class PublishedRun:
    """An export with results, as `results` shows it."""

    path: Path
    record: RunRecord
    results: Sequence[Result]
    run: None = None

    @property
    def labels(self) -> Labels:
        return Labels(self.path.name)

    def select(self, units: Sequence[str], steps: Sequence[str]) -> Self:
        wanted = within_steps(self.record, steps, units)
        chosen = select_units(RunUnit.all_of(Path(), self.record), wanted)
        keys = by_key(unit.planned for unit in chosen)
        return replace(self, results=[it for it in self.results if (it.step, it.unit) in keys])

    def rows(self, patterns: Sequence[str], problems: Problems) -> list[Row]:
        """Rows are named after the file, because a retry may have changed the run itself."""
        if patterns:
            progress.say(f"An export has no logs, so --metric finds nothing in {self.path}.")
        units, run = by_key(self.record.plan.units), self.path.name
        blank = {name: None for each in self.results for name in each.metrics}
        return [
            Row(it.unit, run, it.repeat, str(it.state), it.seconds, own, metrics, step=it.step)
            for it in self.results
            for own, metrics in [(units[it.step, it.unit].vars, {**blank, **it.metrics})]
        ]

    def summary(self, patterns: Sequence[str], problems: Problems) -> Summary:
        return summaries.of_rows(self.path, self.record, self.rows(patterns, problems))

    def curves(
        self, title: Title, metric: str | None, patterns: Sequence[str], problems: Problems
    ) -> Iterator[Curve]:
        units = by_key(self.record.plan.units)
        for it in self.results:
            unit = units[it.step, it.unit]
            own = title(unit.name) + (f" #{it.repeat}" if unit.repeat > 1 else "")
            for name, values in it.curves.items():
                if values and metric in (None, name):
                    yield Curve(name, self.path.name, unit.name, it.repeat, own, values)


@dataclass(frozen=True)
class MetricChange:
    result: Result  # the published one
    metric: str
    before: float | None
    after: float | None


@dataclass(frozen=True)
class Reproduction:
    """How the metrics of a rerun compare with the published ones."""

    count: int  # of the values that were compared
    changes: list[MetricChange]
    unfinished: int  # repeats that have not ended, and so are not compared

    @property
    def is_same(self) -> bool | None:
        """None if that is not known yet, or there are no metrics."""
        return False if self.changes else None if self.unfinished or not self.count else True


def compare(published: Published, rows: Sequence[Row]) -> Reproduction:
    """Numbers have to be equal in every digit, and nan equals nan. Wall time does not count."""
    then = {(each.step, each.unit, each.repeat): each for each in published.results}
    ended = [row for row in rows if State(row.state).is_final]
    pairs = [
        MetricChange(old, name, old.metrics.get(name), row.metrics.get(name))
        for row in ended
        if (old := then.get((row.step, row.unit, row.repeat or 0)))
        for name in {**old.metrics, **row.metrics}
    ]
    pairs = [each for each in pairs if (each.before, each.after) != (None, None)]
    changes = [each for each in pairs if json_number(each.before) != json_number(each.after)]
    return Reproduction(len(pairs), changes, len(rows) - len(ended))


def by_key(units: Iterable[Unit]) -> dict[tuple[str | None, str], Unit]:
    """Index units as a row names them: by their step, and their name within it."""
    return {(unit.step, unit.short_name): unit for unit in units}


def _in_range(metrics: Mapping[str, float | None]) -> dict[str, int | float | None]:
    """Anyone may have written the file, so its numbers pass the checks that a job's do."""
    return {name: numerals.parse_metric(str(value)) for name, value in metrics.items()}
