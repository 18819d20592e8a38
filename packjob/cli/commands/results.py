"""The `results` command."""

from pathlib import Path
from typing import Annotated

import typer

from packjob import progress
from packjob.cli import projects
from packjob.cli.help import Commands
from packjob.cli.options import Json, Steps, Tags, Units, complete_run
from packjob.errors import InputError

app = Commands()


@app.command()
def results(
    runs: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[RUN|FILE]...",
            help="Runs or exports. By default the latest run.",
            autocompletion=complete_run,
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
    html: Annotated[
        Path | None, typer.Option("--html", metavar="FILE", help="Write a page to share.")
    ] = None,
    x: Annotated[str | None, typer.Option("--x", metavar="VAR", help="The x axis.")] = None,
    y: Annotated[
        str | None,
        typer.Option("--y", metavar="METRIC", help="The y axis: a metric, or seconds."),
    ] = None,
    force: Annotated[
        bool,
        typer.Option("--force", help="Let a plot or page replace a file that is not packjob's."),
    ] = False,
) -> None:
    """Show each unit of a run, or of several, with its variables, state, wall time and metrics.

    Example: packjob results --group --sort -accuracy --plot accuracy.png
    """
    from packjob.api import results as api
    from packjob.cli.views import results as view

    form = _form(json, jsonl, csv)
    if not plot and (x or y or (force and not html)):
        raise InputError("--x, --y and --force are for a plot. Add --plot FILE.")
    if curves and (sort or group or by or x or y or html or jsonl or csv):
        raise InputError(
            "--curves goes only with --json, --plot and --metric. Leave the others out."
        )
    if every and (runs or tag):
        raise InputError("--all takes every run. Leave out the other runs and --tag.")
    if plot:
        api.check_plot(plot, force=force)

    is_several = bool(every or tag or (runs or [])[1:])
    found = api.find(projects.of_runs(), runs or ([] if is_several else ["latest"]), tag or [])
    found = found or api.find(projects.of_runs(), ["latest"], [])  # which says that there are none
    options = api.TableOptions(metric or [], sort or [], group, by or [])
    found = [each.select(unit or [], step or []) for each in found]
    if curves:
        view.curves(drawn := api.curves_of(found, curves, options.metrics), json)
        if plot:
            api.plot(drawn, plot, force=force)
            progress.say(f"Drew {progress.counted(len(drawn), 'curve')} in {plot}")
        return
    if is_several and (unit or step):
        raise InputError("--unit and --step choose among one run's units. Name one run.")
    only = None if is_several else found[0]
    table = api.of_run(only, options) if only else api.of_runs(found, options)
    chart = table.chart(x, y) if plot else None
    view.table(table, form, has_units=not by)
    view.reproduction(only.run if only else None)
    if plot and chart:
        api.plot(chart, plot, force=force)
        view.drew(chart, plot)
    if html:
        shown = {row.run for row in table.ungrouped}
        readable = [it for it in found if it.path.name in shown]
        api.write_page(html, table, readable or found[:1], options, force)
        progress.say(f"Wrote {html}")


def _form(json: bool, jsonl: bool, csv: bool) -> str:
    if json + jsonl + csv > 1:
        raise InputError("--json, --jsonl and --csv exclude each other. Choose one.")
    return "json" if json else "jsonl" if jsonl else "csv" if csv else "text"
