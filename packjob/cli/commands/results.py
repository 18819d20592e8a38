"""The `results` command."""

from pathlib import Path
from typing import Annotated

import typer

from packjob import progress
from packjob.cli.options import Json, RunName, Steps
from packjob.cli.views import tables
from packjob.errors import InputError

app = typer.Typer()


@app.command()
def results(
    run: RunName = "latest",
    step: Steps = None,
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
    """Show each unit and repeat with its variables, state, wall time and metrics.

    Example: packjob results --group --sort -accuracy --plot accuracy.png
    """
    from packjob.api import results as api
    from packjob.runs.results import formats, values

    if json + jsonl + csv > 1:
        raise InputError("--json, --jsonl and --csv exclude each other. Choose one.")
    if plot:
        api.check_plot(plot, force=force)
    elif x or y or force:
        raise InputError("--x, --y and --force are for a plot. Add --plot FILE.")

    table = api.results(
        Path.cwd(),
        run,
        steps=step or [],
        metrics=metric or [],
        sort=sort or [],
        group=group,
        by=by or [],
    )
    chart = table.chart(x, y) if plot else None
    if csv:
        print(formats.as_csv(table.rows, table.columns), end="")
    elif json or jsonl:
        print(formats.as_json(table.rows) if json else formats.as_jsonl(table.rows), end="")
    else:
        cells = formats.as_cells(table.rows, table.columns, table.variables, has_units=not by)
        print(tables.table(*cells))
    if plot and chart:
        api.plot(chart, plot, force=force)
        progress.say(values.printable(f"Drew {chart.y} against {chart.x.label} in {plot}"))
