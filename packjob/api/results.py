"""Collect a run's metrics into a table, and plot them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from packjob import progress
from packjob.api.runs import open_run
from packjob.runs.results import chart, groups, rows, unit_files
from packjob.runs.results.chart import Chart
from packjob.runs.results.columns import Columns
from packjob.runs.results.problems import Problems
from packjob.runs.results.rows import Row
from packjob.runs.run import Run


@dataclass(frozen=True)
class ResultTable:
    rows: list[Row]  # grouped and sorted as asked
    columns: Columns
    variables: list[str]  # the swept ones, or those that the rows are grouped by
    ungrouped: list[Row]

    def chart(self, x: str | None = None, y: str | None = None) -> Chart:
        """Return the metric `y` against the variable `x`. Either is chosen if it is left out."""
        return chart.build(self.ungrouped, self.columns, self.variables, x, y)


def results(
    project: Path,
    run: str = "latest",
    *,
    steps: Sequence[str] = (),
    metrics: Sequence[str] = (),
    sort: Sequence[str] = (),
    group: bool = False,
    by: Sequence[str] = (),
) -> ResultTable:
    """Fetch a run's logs and metrics, and return a row for each unit and repeat.

    `metrics` holds more patterns, each as NAME=PATTERN. `group` merges each unit's repeats, and
    `by` merges the units that agree in these variables. A file that cannot be read leaves its cells
    empty, and is reported as progress.
    """
    return of_run(open_run(project, run, steps=steps), metrics, sort, group, by)


def of_run(
    opened: Run,
    metrics: Sequence[str] = (),
    sort: Sequence[str] = (),
    group: bool = False,
    by: Sequence[str] = (),
) -> ResultTable:
    found = rows.gather(unit_files.of_run(opened), metrics, problems := Problems())
    for line in problems.summary():
        progress.say(f"packjob: {line}")
    columns = Columns.of(found, is_grouped=bool(group or by))
    variables = (
        [columns.variable("--by", name).name for name in by] if by else opened.record.plan.swept
    )
    merged = (
        groups.by_variables(variables, found) if by else groups.by_unit(found) if group else found
    )
    return ResultTable(columns.sort(merged, sort), columns, variables, found)


def check_plot(path: Path, *, force: bool = False) -> None:
    """Refuse a path at which `plot` could not write, or a missing matplotlib."""
    from packjob.runs.results import drawing

    drawing.check_destination(path, force)


def plot(content: Chart, path: Path, *, force: bool = False) -> None:
    """Draw a chart as PNG, SVG or PDF. Without `force`, only an earlier plot is replaced."""
    from packjob.runs.results import drawing

    drawing.check_destination(path, force)
    drawing.write(content, path)
