"""status, logs, fetch and cancel."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from packjob import progress
from packjob.cli import report
from packjob.cli.options import Json, RunName
from packjob.errors import PackjobError

if TYPE_CHECKING:
    from packjob.runs.run import Run

app = typer.Typer()


@app.command()
def status(run: RunName = "latest", json: Json = False) -> None:
    """Show a run's state."""
    found = _open(run)
    report.status(found, found.status(), json)


@app.command()
def logs(
    run: RunName = "latest",
    follow: Annotated[bool, typer.Option("-f", "--follow", help="Go on until it ends.")] = False,
) -> None:
    """Print a run's stdout and stderr."""
    if follow:
        report.follow(_open(run))
    else:
        report.output(_open(run))


@app.command()
def fetch(run: RunName = "latest") -> None:
    """Bring an ended run's logs and outputs home."""
    found = _open(run)
    now = found.status()
    if not now.state.is_final:
        raise PackjobError(
            f"run {found.path.name} is still {now.state}. Wait for it with `packjob logs -f`."
        )
    found.fetch()
    report.ending(found, now)


@app.command()
def cancel(run: RunName = "latest") -> None:
    """Stop a run. A running job gets SIGTERM first."""
    found = _open(run)
    if (state := found.status().state).is_final:
        progress.say(f"Run {found.path.name} has ended already: {state}")
    else:
        found.cancel()
        progress.say(f"Cancelling run {found.path.name}")


def _open(name: str) -> "Run":
    from packjob.runs import folder
    from packjob.runs.run import Run

    return Run(folder.find(Path.cwd(), name))
