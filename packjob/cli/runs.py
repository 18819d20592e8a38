"""status, logs, why, fetch, cancel and retry."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from packjob import folders, progress, records
from packjob.cli import report, tables
from packjob.cli.options import Json, RunName, Units, Wait, takes_resources

if TYPE_CHECKING:
    from packjob.runs.run import Run

app = typer.Typer()


@app.command()
def status(
    run: RunName = "latest",
    every: Annotated[bool, typer.Option("--all", "-a", help="List the project's runs.")] = False,
    watch: Annotated[bool, typer.Option("--watch", help="Keep it live until all ends.")] = False,
    json: Json = False,
) -> None:
    """Show a run's units, or all runs: state, host, time and memory.

    Example: packjob status --all --watch
    """
    from packjob.runs import folder

    board = tables.Board(
        folder.every(Path.cwd()) if every else [folder.find(Path.cwd(), run)], every
    )
    board.show(watch, json)


@app.command()
def logs(
    run: RunName = "latest",
    follow: Annotated[bool, typer.Option("-f", "--follow", help="Go on until it ends.")] = False,
) -> None:
    """Print a run's stdout and stderr.

    Example: packjob logs -f
    """
    if follow:
        report.follow(_open(run))
    else:
        report.output(_open(run))


@app.command()
def why(run: RunName = "latest", json: Json = False) -> None:
    """Say why a run waits or has failed, and what to type next.

    Example: packjob why
    """
    from packjob.runs import diagnosis

    unit = (found := _open(run)).status()
    finding = diagnosis.explain(found, unit)
    if json:
        told = {"name": unit.name, "state": unit.state, **vars(finding)}
        print(records.dumps({"run": found.path.name, "units": [told]}), end="")
    else:
        report.finding(found, unit, finding)


@app.command()
def fetch(
    run: RunName = "latest",
    only: Annotated[
        list[str] | None, typer.Option(metavar="GLOB", help="Only the outputs that fit.")
    ] = None,
) -> None:
    """Bring a run's logs and outputs home, also while it runs.

    Example: packjob fetch --only '*.json'
    """
    from packjob.runs import fetching

    fetched = fetching.fetch(found := _open(run), only or [])
    report.ending(found, found.status(), fetched.folder)


@app.command()
def cancel(run: RunName = "latest", unit: Units = None) -> None:
    """Stop a run. A running job gets SIGTERM first.

    Example: packjob cancel 3fa2c1
    """
    (found := _open(run)).check_units(unit or [])
    if (state := found.cancel()).is_final:
        progress.say(f"Run {found.path.name} has ended already: {state}")
    else:
        progress.say(f"Cancelling run {found.path.name}")


@app.command()
@takes_resources
def retry(
    flags: dict[str, str | None],
    run: RunName = "latest",
    unit: Units = None,
    wait: Wait = False,
    json: Json = False,
) -> None:
    """Submit what did not finish again, from the same code and image, and its checkpoint.

    Example: packjob retry --memory 32G
    """
    from packjob.runs import retrying
    from packjob.spec.plan import Flags
    from packjob.store.cache import Cache

    changes = Flags.parse(flags)
    (found := _open(run)).check_units(unit or [])
    if retrying.retry(found, changes, Cache(folders.cache())):
        progress.say(f"Submitted run {found.path.name} again")
    else:
        progress.say(f"Nothing to retry: run {found.path.name} is {found.status().state}")
    report.submitted(found, wait, json)


def _open(name: str) -> "Run":
    from packjob.runs import folder
    from packjob.runs.run import Run

    return Run(folder.find(Path.cwd(), name))
