"""The `diff` command."""

import itertools
from typing import TYPE_CHECKING, Annotated

import typer

from packjob import progress, records
from packjob.cli import projects
from packjob.cli.help import Commands
from packjob.cli.options import Json, Platform
from packjob.cli.views import tables

if TYPE_CHECKING:
    from packjob.checks.diff import Comparison

app = Commands()

_SUBJECT = "A run, an export, a lock's file, or an image: X.tar, REPO:TAG or a digest."


@app.command()
def diff(
    first: Annotated[str, typer.Argument(metavar="A", help=_SUBJECT)],
    second: Annotated[str, typer.Argument(metavar="B", help="Another.")],
    exit_code: Annotated[
        bool, typer.Option("--exit-code", help="Exit with 1 if they differ.")
    ] = False,
    platform: Platform = None,
    json: Json = False,
) -> None:
    """Show what changed from A to B: packages, code, variables, resources.

    Example: packjob diff 3fa2c1 latest
    """
    from packjob.api import diff as api
    from packjob.runs.results.values import printable

    project = projects.of_runs()
    first, second = (projects.path_from(project, name) for name in (first, second))
    found = api.diff(project, first, second, platform=platform)
    if json:
        print(records.dumps(_as_json(found)), end="")
    else:
        for section, changes in itertools.groupby(found.changes, lambda change: change.section):
            tables.print_list(f"{section}:", [printable(str(each)) for each in changes])
        if not found.changes:
            print(f"No difference in {', '.join(found.compared)}")
        if found.not_compared:
            progress.say(f"Known of only one side: {', '.join(found.not_compared)}")
    raise typer.Exit(1 if exit_code and found.changes else 0)


def _as_json(comparison: "Comparison") -> dict[str, object]:
    changes = [
        {
            "section": change.section,
            "name": change.name,
            "before": change.before,
            "after": change.after,
            "within": change.within,
        }
        for change in comparison.changes
    ]
    return {
        "changes": changes,
        "compared": comparison.compared,
        "not_compared": comparison.not_compared,
    }
