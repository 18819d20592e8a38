"""Collect the metrics of one run or of several into a table, and plot them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from packjob import folders
from packjob.api.runs import find_all
from packjob.errors import InputError, PackjobError, suggestion
from packjob.mappings import differing
from packjob.runs import folder
from packjob.runs.layout import RunLayout
from packjob.runs.results import chart, comparison, groups, published, rows, unit_files
from packjob.runs.results.chart import Chart
from packjob.runs.results.columns import Columns
from packjob.runs.results.curves import Curve
from packjob.runs.results.problems import Problems
from packjob.runs.results.published import Published, Reproduction
from packjob.runs.results.rows import Row
from packjob.runs.results.source import RunSource, Source, Title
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


@dataclass(frozen=True)
class TableOptions:
    metrics: Sequence[str] = ()  # more patterns, each as NAME=PATTERN
    sort: Sequence[str] = ()
    group: bool = False  # merges each unit's repeats
    by: Sequence[str] = ()  # merges the units that agree in these variables


DEFAULTS = TableOptions()


def find(project: Path, names: Sequence[str], tags: Sequence[str]) -> list[Source]:
    """Return the named runs and exports and the runs with one of the tags, or else all runs."""
    found = [_export(name, project) or RunSource(folder.find(project, name)) for name in names]
    found += map(RunSource, find_all(project, [], tags) if tags or not names else [])
    return list({each.path: each for each in found}.values())


def of_run(source: Source, options: TableOptions = DEFAULTS) -> ResultTable:
    """Fetch a run's logs and metrics, and return a row for each unit and repeat.

    A file that cannot be read leaves its cells empty, and is reported as progress.
    """
    with _reported() as problems:
        found = source.rows(options.metrics, problems)
    return _table(comparison.with_code(source, found), source.record.plan.swept, options)


def of_runs(sources: Sequence[Source], options: TableOptions = DEFAULTS) -> ResultTable:
    """Return one table for several runs, with columns for what differs between them."""
    with _reported() as problems:
        found = comparison.rows_of(sources, options.metrics, problems)
    return _table(found, differing(row.vars for row in found), options)


def reproduction(run: Run) -> Reproduction | None:
    """Compare a rerun's metrics with those of its export, if that had any."""
    if not (path := run.path / RunLayout.PUBLISHED).exists():
        return None
    then = Published.read(path, f"Remove that file from {run.path}.")
    return published.compare(then, rows.gather(unit_files.of_run(run), (), Problems()))


def curves_of(runs: Sequence[Source], metric: str | None, patterns: Sequence[str]) -> list[Curve]:
    """Return the curves of a metric, which has to be there, or else those of all metrics."""
    found: dict[tuple[object, ...], Curve] = {}
    known = {pair.partition("=")[0] for pair in patterns}
    with _reported() as problems:
        for run in runs:
            known.update(name for step in run.record.plan.by_step() for name in step.metrics)
            for it in run.curves(_title(run, len(runs) > 1), metric, patterns, problems):
                found.setdefault((it.metric, it.run, it.unit, it.repeat), it)
    if metric is not None and metric not in known:
        advice = f"{suggestion(metric, known)} " if known else ""
        raise InputError(
            f'--curves: "{metric}" has no pattern by which to find it in stdout. {advice}'
            f"Give one as --metric '{metric}={metric} (\\S+)'."
        )
    if metric is not None and not found:
        raise PackjobError(f"--curves: no unit has printed {metric} yet. See `packjob logs`.")
    return list(found.values())


def _title(source: Source, is_named: bool) -> Title:
    """A curve is named after its run if there are several, and after its unit if that helps."""
    run = [source.labels.label or source.record.run] * is_named
    return lambda unit: " ".join(run + [unit] * (source.record.is_sweep or not is_named))


def _export(name: str, project: Path) -> Source | None:
    if not (path := folder.export_named(project, name)):
        return None
    from packjob.store.cache import Cache
    from packjob.submission.export import reader

    with (cache := Cache(folders.cache())).in_use():
        return reader.with_results(path, cache)


@contextmanager
def _reported() -> Iterator[Problems]:
    yield (problems := Problems())
    problems.report()


def _table(found: list[Row], swept: list[str], options: TableOptions) -> ResultTable:
    columns = Columns.of(found, is_grouped=bool(options.group or options.by))
    variables = [columns.variable("--by", name).name for name in options.by] or swept
    merged: Sequence[Row] = found
    if options.by:
        merged = groups.by_variables(variables, found)
    elif options.group:
        merged = groups.by_unit(found)
    return ResultTable(columns.sort(merged, options.sort), columns, variables, found)


def write_page(
    path: Path,
    table: ResultTable,
    runs: Sequence[Source],
    options: TableOptions,
    force: bool = False,
) -> None:
    """Write the table, the curves of all metrics and each run's details as one web page."""
    from packjob.runs.results import formats, page

    page.check_destination(path, force)
    cells = formats.as_cells(table.rows, table.columns, table.variables, not options.by)
    page.write(path, cells, curves_of(runs, None, options.metrics), runs)


def check_plot(path: Path, *, force: bool = False) -> None:
    """Refuse a path at which `plot` could not write, or a missing matplotlib."""
    from packjob.runs.results import drawing

    drawing.check_destination(path, force)


def plot(content: Chart | list[Curve], path: Path, *, force: bool = False) -> None:
    """Draw a chart as PNG, SVG or PDF. Without `force`, only an earlier plot is replaced."""
    from packjob.runs.results import drawing

    drawing.check_destination(path, force)
    if isinstance(content, Chart):
        drawing.write(content, path)
    else:
        drawing.write_curves(content, path)
