"""results."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from packjob import progress
from packjob.cli import tables
from packjob.cli.options import Json, RunName
from packjob.errors import InputError

if TYPE_CHECKING:
    from packjob.runs.results.source import Source

app = typer.Typer()


@app.command()
def results(
    run: RunName = "latest",
    metric: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=PATTERN", help="Also read this from stdout; it has one group."),
    ] = None,
    sort: Annotated[
        list[str] | None, typer.Option(metavar="KEY", help="Sort by a column; -KEY is descending.")
    ] = None,
    group: Annotated[
        bool, typer.Option("--group", help="Merge each unit's repeats: median [min, max].")
    ] = False,
    by: Annotated[
        list[str] | None, typer.Option(metavar="VAR", help="Merge all units that agree in this.")
    ] = None,
    json: Json = False,
    jsonl: Annotated[bool, typer.Option("--jsonl", help="Print each row as JSON.")] = False,
    csv: Annotated[bool, typer.Option("--csv", help="Print CSV for a spreadsheet.")] = False,
    picture: Annotated[
        Path | None, typer.Option("--plot", metavar="FILE", help="Draw a .png, .svg or .pdf.")
    ] = None,
    x: Annotated[str | None, typer.Option("--x", metavar="VAR", help="Plot against this.")] = None,
    y: Annotated[
        str | None, typer.Option("--y", metavar="METRIC", help="Plot this, or seconds.")
    ] = None,
    force: Annotated[
        bool, typer.Option("--force", help="Let the plot replace a file that is not packjob's.")
    ] = False,
) -> None:
    """Show each unit and repeat with its variables, state, wall time and metrics.

    Example: packjob results --group --sort -accuracy --plot accuracy.png
    """
    from packjob.runs.results import chart, formats, groups, patterns, rows, values
    from packjob.runs.results.columns import Columns
    from packjob.runs.results.problems import Problems

    if json + jsonl + csv > 1:
        raise InputError("--json, --jsonl and --csv exclude each other. Choose one.")
    if picture:
        from packjob.runs.results import plot

        plot.check(picture, force)
    elif x or y or force:
        raise InputError("--x, --y and --force are for a plot. Add --plot FILE.")

    sources, swept, planned = _open(run)
    found = rows.gather(sources, patterns.compiled(planned, metric or []), problems := Problems())
    for line in problems.summary():
        progress.say(f"packjob: {line}")
    columns = Columns.of(found, is_grouped=bool(group or by))
    kept = [columns.variable("--by", name).name for name in by] if by else swept
    merged = groups.by(kept, found) if by else groups.of_units(found) if group else found
    shown = columns.ordered(merged, sort or [])
    drawn = chart.of(found, columns, kept, x, y) if picture else None

    if csv:
        print(formats.as_csv(shown, columns), end="")
    elif json or jsonl:
        print(formats.as_json(shown) if json else formats.as_jsonl(shown), end="")
    else:
        print(tables.table(*formats.as_cells(shown, columns, kept, has_units=not by)))
    if picture and drawn:
        plot.write(drawn, picture)
        progress.say(values.harmless(f"Drew {drawn.y} against {drawn.x.label} in {picture}"))


def _open(name: str) -> tuple[list["Source"], list[str], dict[str, str]]:
    """A run's units with their files on this machine, its swept variables, and its patterns."""
    from packjob.runs import folder
    from packjob.runs.results import sources as tabling

    plan, sources = tabling.sources(folder.find(Path.cwd(), name))
    return sources, plan.swept, plan.metrics
