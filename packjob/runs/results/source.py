"""Where results come from: a run's folder, or an export."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Protocol, Self

from packjob.runs.labels import Labels
from packjob.runs.record import RunRecord
from packjob.runs.results import curves, rows, summaries, unit_files
from packjob.runs.results.curves import Curve
from packjob.runs.results.problems import Problems
from packjob.runs.results.rows import Row
from packjob.runs.results.summaries import Summary
from packjob.runs.run import Run

Title = Callable[[str], str]  # makes a curve's title from its unit's name


class Source(Protocol):
    """In each method, `patterns` are more metrics to read from the logs, each as NAME=PATTERN."""

    @property
    def path(self) -> Path: ...

    @property
    def record(self) -> RunRecord: ...

    @property
    def labels(self) -> Labels: ...

    @property
    def run(self) -> Run | None:
        """None if there are no logs."""

    def select(self, units: Sequence[str], steps: Sequence[str]) -> Self: ...

    def rows(self, patterns: Sequence[str], problems: Problems) -> list[Row]: ...

    def summary(self, patterns: Sequence[str], problems: Problems) -> Summary: ...

    def curves(
        self, title: Title, metric: str | None, patterns: Sequence[str], problems: Problems
    ) -> Iterator[Curve]: ...


@dataclass(frozen=True)
class RunSource:
    """The run is opened on demand, since the summary of one that has ended is read without it."""

    path: Path
    units: Sequence[str] = ()
    steps: Sequence[str] = ()

    @cached_property
    def run(self) -> Run:
        return Run.open(self.path, self.units, self.steps)

    @property
    def record(self) -> RunRecord:
        return self.run.record

    @property
    def labels(self) -> Labels:
        return Labels.read(self.path)

    def select(self, units: Sequence[str], steps: Sequence[str]) -> Self:
        return replace(self, units=units, steps=steps)

    def rows(self, patterns: Sequence[str], problems: Problems) -> list[Row]:
        return rows.gather(unit_files.of_run(self.run), patterns, problems)

    def summary(self, patterns: Sequence[str], problems: Problems) -> Summary:
        """A reused unit's row has the label of the run that did it."""
        found = summaries.of_run(self.path, patterns, problems)
        runs = {row.run for row in found.rows}
        labels = {run: Labels.read(self.path.with_name(f"{run}")).label or "" for run in runs}
        own = [replace(row, origin={"label": labels[row.run], **row.origin}) for row in found.rows]
        return replace(found, rows=own)

    def curves(
        self, title: Title, metric: str | None, patterns: Sequence[str], problems: Problems
    ) -> Iterator[Curve]:
        for unit in unit_files.of_run(self.run):
            yield from curves.read(unit, title(unit.name), metric, patterns, problems)
