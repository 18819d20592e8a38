"""status, logs, why, fetch, cancel and retry."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from packjob import folders, progress, records
from packjob.cli import report
from packjob.cli.board import Board
from packjob.cli.options import Json, RunName, Units, Wait, takes_resources
from packjob.errors import InputError

if TYPE_CHECKING:
    from packjob.runs.run import Run

app = typer.Typer()


@app.command()
def status(
    run: RunName = "latest",
    unit: Units = None,
    every: Annotated[bool, typer.Option("--all", "-a", help="List the project's runs.")] = False,
    watch: Annotated[bool, typer.Option("--watch", help="Keep it live until all ends.")] = False,
    json: Json = False,
) -> None:
    """Show a run's units, or all runs: state, host, time and memory.

    Example: packjob status --all --watch
    """
    from packjob.runs import folder

    if every and unit:
        raise InputError("--unit chooses among one run's units. Leave out --all.")
    paths = folder.every(Path.cwd()) if every else [folder.find(Path.cwd(), run)]
    Board(paths, unit or [], every).show(watch, json)


@app.command()
def logs(
    run: RunName = "latest",
    unit: Units = None,
    task: Annotated[
        str | None, typer.Option(metavar="NAME", help="One task's own, such as server-0 or task-1.")
    ] = None,
    follow: Annotated[bool, typer.Option("-f", "--follow", help="Go on until it ends.")] = False,
) -> None:
    """Print a run's stdout and stderr.

    Example: packjob logs -f
    """
    from packjob.cli.output import Output

    output = Output(found := _open(run, unit), task)
    if follow:
        report.follow(found, output)
    else:
        output.show(found.status() if len(found.units) > 1 else None)


@app.command()
def why(run: RunName = "latest", unit: Units = None, json: Json = False) -> None:
    """Say why a run waits or has failed, and what to type next.

    Example: packjob why
    """
    from packjob.runs.diagnosis import explain

    found = _open(run, unit)
    explained = list(explain.explain_all(found, found.status()))
    if json:
        told = [{"name": u.name, "state": u.state, **vars(finding)} for u, finding in explained]
        print(records.dumps({"run": found.path.name, "units": told}), end="")
    else:
        report.findings(explained)


@app.command()
def fetch(
    run: RunName = "latest",
    unit: Units = None,
    only: Annotated[
        list[str] | None, typer.Option(metavar="GLOB", help="Only the outputs that fit.")
    ] = None,
) -> None:
    """Bring a run's logs and outputs home, also while it runs.

    Example: packjob fetch --only '*.json'
    """
    from packjob.runs.fetch import fetcher

    fetched = fetcher.fetch(found := _open(run, unit), only or [])
    report.ending(found, found.status(), fetched.folder)


@app.command()
def cancel(run: RunName = "latest", unit: Units = None) -> None:
    """Stop a run. A running job gets SIGTERM first.

    Example: packjob cancel 3fa2c1
    """
    units = (found := _open(run, unit)).cancel()
    if live := sum(not each.state.is_final for each in units):
        progress.say(f"Cancelling {_some(live, found)}")
    else:
        progress.say(
            f"{_chosen(found, unit).capitalize()} has ended already: {report.tally(units)}"
        )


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
    from packjob.spec.flags import Flags
    from packjob.store.cache import Cache
    from packjob.submit import retry as retrying

    changes = Flags.parse(flags)
    if count := retrying.retry(found := _open(run, unit), changes, Cache(folders.cache())):
        progress.say(f"Submitted {_some(count, found)} again")
    else:
        progress.say(f"Nothing to retry in {_chosen(found, unit)}: {report.tally(found.status())}")
        if not (wait or json):
            return
    report.submitted(found.path, wait, json, unit or [])


def _open(name: str, units: list[str] | None) -> "Run":
    from packjob.runs import folder
    from packjob.runs.run import Run

    return Run(folder.find(Path.cwd(), name), units or [])


def _some(count: int, run: "Run") -> str:
    whole = f"run {run.path.name}"
    return f"{progress.counted(count, 'unit')} of {whole}" if run.is_sweep else whole


def _chosen(run: "Run", units: list[str] | None) -> str:
    whole = f"run {run.path.name}"
    return f"that part of {whole}" if units and run.is_sweep else whole
