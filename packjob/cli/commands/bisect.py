"""The command `bisect`."""

import os
from typing import TYPE_CHECKING, Annotated

import typer

from packjob import progress, records
from packjob.cli import projects
from packjob.cli.help import Commands
from packjob.cli.options import Json, complete_run

if TYPE_CHECKING:
    from packjob.checks.bisect.bisection import Conclusion

app = Commands()


@app.command()
def bisect(
    good: Annotated[
        str, typer.Argument(metavar="GOOD", help="A run that worked.", autocompletion=complete_run)
    ],
    bad: Annotated[
        str, typer.Argument(metavar="BAD", help="A run that did not.", autocompletion=complete_run)
    ],
    condition: Annotated[
        str | None,
        typer.Option("--good", metavar="CONDITION", help="What a good run's metrics satisfy."),
    ] = None,
    metric: Annotated[
        list[str] | None, typer.Option(metavar="NAME=PATTERN", help="Read a metric from stdout.")
    ] = None,
    at_once: Annotated[
        int, typer.Option(metavar="N", min=1, max=100, help="How many jobs run at a time.")
    ] = 4,
    unit: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="In a sweep, the unit to compare.")
    ] = None,
    site: Annotated[
        str | None, typer.Option(metavar="NAME", help="Run the jobs on this site instead of BAD's.")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="NAME", help="Use this scheduler instead of BAD's.")
    ] = None,
    reset: Annotated[
        bool, typer.Option("--reset", help="Cancel and remove the jobs of this bisection.")
    ] = False,
    json: Json = False,
) -> None:
    """Find the commit, package or setting that turns a good run into a bad one.

    Example: packjob bisect march latest --good 'accuracy > 0.9'
    """
    from packjob.api import bisect as api

    project = projects.of_runs()
    home = api.folder_of(project, good, bad)
    if reset:
        progress.say(f"Removed {progress.counted(api.reset(project, good, bad), 'run')}")
        return
    options = api.BisectOptions(at_once, condition, metric or [], unit or [], site, scheduler)
    advice = "The jobs go on. The same command continues, and --reset cancels them."
    with progress.if_interrupted(advice):
        found = api.bisect(project, good, bad, options)
    if json:
        document = {
            "causes": [
                {"section": it.section, "name": it.name, "before": it.before, "after": it.after}
                for it in found.causes
            ],
            "commits": list(found.commits),
            "differences": found.differences,
            "mixtures": [
                {"run": it.run, "verdict": it.verdict, "detail": it.detail} for it in found.tried
            ],
            "folder": str(home),
        }
        print(records.dumps(document), end="")
    else:
        _show(found)
    progress.say(f"The jobs are runs in {os.path.relpath(home)}. --reset removes them.")


def _show(found: "Conclusion") -> None:
    from packjob.cli.views import tables

    lines = [f"{change.section}: {change}" for change in found.causes]
    title = "These changes together turn" if lines[1:] else "This change turns"
    tables.print_list(f"{title} the good run into the bad one:", lines)
    if commits := [f"{commit[:8]} {subject}" for commit, subject in found.commits.items()]:
        several = "Some commits could not be tested, so it is one of these:"
        tables.print_list(several if commits[1:] else "The commit is:", commits)
