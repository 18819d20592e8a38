"""The `results` command."""

from pathlib import Path
from typing import Annotated

import typer

from packjob import progress
from packjob.cli import projects
from packjob.cli.options import Json, Steps, Tags, Units, complete_run
from packjob.errors import InputError

app = typer.Typer()


@app.command()
def results(
    runs: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[RUN]...", help="By default the latest.", autocompletion=complete_run
        ),
    ] = None,
    every: Annotated[
        bool, typer.Option("--all", "-a", help="Compare all of the project's runs.")
    ] = False,
    tag: Tags = None,
    unit: Units = None,
    step: Steps = None,
    curves: Annotated[
        str | None, typer.Option(metavar="METRIC", help="Draw every value that was printed.")
    ] = None,
    metric: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=PATTERN", help="Read a metric from stdout, by a regex group."),
    ] = None,
    sort: Annotated[
        list[str] | None, typer.Option(metavar="KEY", help="Sort by a column; -KEY is descending.")
    ] = None,
    group: Annotated[
        bool, typer.Option("--group", help="Merge each unit's repeats: median [min, max].")
    ] = False,
    by: Annotated[
        list[str] | None, typer.Option(metavar="VAR", help="Merge the units with equal VAR.")
    ] = None,
    json: Json = False,
    jsonl: Annotated[bool, typer.Option("--jsonl", help="Print each row as JSON.")] = False,
    csv: Annotated[bool, typer.Option("--csv", help="Print CSV for a spreadsheet.")] = False,
    plot: Annotated[
        Path | None, typer.Option("--plot", metavar="FILE", help="Draw a .png, .svg or .pdf.")
    ] = None,
    x: Annotated[str | None, typer.Option("--x", metavar="VAR", help="The x axis.")] = None,
    y: Annotated[
        str | None,
        typer.Option("--y", metavar="METRIC", help="The y axis: a metric, or seconds."),
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Let the plot replace a file that is not packjob's.")
    ] = False,
) -> None:
    """Show each unit of a run, or of several, with its variables, state, wall time and metrics.

    Example: packjob results --group --sort -accuracy --plot accuracy.png
    """
    from packjob.api import results as api
    from packjob.api.runs import find_all, open_run
    from packjob.cli.views import results as view

    form = _form(json, jsonl, csv)
    if plot:
        api.check_plot(plot, force=force)
    elif x or y or force:
        raise InputError("--x, --y and --force are for a plot. Add --plot FILE.")
    if curves and (sort or group or by or x or y or form in ("jsonl", "csv")):
        raise InputError(
            "--curves goes only with --json, --plot and --metric. Leave the others out."
        )
    if every and (runs or tag):
        raise InputError("--all takes every run. Leave out the other runs and --tag.")

    project, names = projects.of_runs(), runs or ["latest"]
    several = find_all(project, runs or [], tag or []) if every or tag or names[1:] else []
    names = [path.name for path in several] or names
    options = api.TableOptions(metric or [], sort or [], group, by or [])
    if curves:
        opened = [open_run(project, name, unit or [], step or []) for name in names]
        found = api.curves_of(opened, curves, options.metrics)
        view.curves(found, json)
        if plot:
            api.plot(found, plot, force=force)
            progress.say(f"Drew {progress.counted(len(found), 'curve')} in {plot}")
        return
    if not several:
        table = api.of_run(open_run(project, names[0], unit or [], step or []), options)
    elif unit or step:
        raise InputError("--unit and --step choose among one run's units. Name one run.")
    else:
        table = api.of_runs(several, options)
    chart = table.chart(x, y) if plot else None
    view.table(table, form, has_units=not by)
    if plot and chart:
        api.plot(chart, plot, force=force)
        view.drew(chart, plot)


def _form(json: bool, jsonl: bool, csv: bool) -> str:
    if json + jsonl + csv > 1:
        raise InputError("--json, --jsonl and --csv exclude each other. Choose one.")
    return "json" if json else "jsonl" if jsonl else "csv" if csv else "text"
