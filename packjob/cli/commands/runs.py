"""The commands `status`, `logs`, `why`, `fetch`, `cancel` and `rm`."""

from typing import Annotated

import typer

from packjob import progress, records
from packjob.cli import projects
from packjob.cli.help import Commands
from packjob.cli.options import (
    Json,
    RunName,
    Steps,
    Tags,
    Units,
    complete_run,
    complete_site,
)
from packjob.cli.views import report
from packjob.errors import InputError

app = Commands()


@app.command()
def status(
    run: RunName = "latest",
    unit: Units = None,
    step: Steps = None,
    every: Annotated[bool, typer.Option("--all", "-a", help="List the project's runs.")] = False,
    site: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="List your runs on this site, also those of other machines and projects.",
            autocompletion=complete_site,
        ),
    ] = None,
    tag: Tags = None,
    watch: Annotated[bool, typer.Option("--watch", help="Keep it live until all ends.")] = False,
    json: Json = False,
) -> None:
    """Show a run's units, or all runs: state, host, time, memory and GPU use.

    Example: packjob status --all --watch
    """
    from packjob.api import runs as api
    from packjob.cli.views import status as view

    every = every or bool(tag) or (site is not None and run == "latest")
    if every and (unit or step):
        raise InputError("--unit and --step choose among one run's units. Leave out --all.")
    updates = api.watch(
        projects.of_runs(), None if every else run, unit or [], step or [], tag or [], site
    )
    view.show(updates if watch else [next(updates)], every, watch, json, site is not None)


@app.command()
def logs(
    run: RunName = "latest",
    unit: Units = None,
    step: Steps = None,
    task: Annotated[
        str | None, typer.Option(metavar="NAME", help="One task's own, such as server-0 or task-1.")
    ] = None,
    follow: Annotated[bool, typer.Option("-f", "--follow", help="Go on until it ends.")] = False,
) -> None:
    """Print a run's stdout and stderr.

    Example: packjob logs -f
    """
    from packjob.api import runs as api
    from packjob.cli.views.logs import LogPrinter

    printer = LogPrinter(found := projects.open_run(run, unit, step), task)
    if follow:
        api.follow(found, printer.print_new)
    else:
        printer.print_new(found.status() if len(found.units) > 1 else None)
    if not (printer.has_printed or all(map(found.is_fetched, found.units))):
        found.check_on_site()


@app.command()
def why(
    run: RunName = "latest", unit: Units = None, step: Steps = None, json: Json = False
) -> None:
    """Say why a run waits or has failed, or what a finished one should ask for next time.

    Example: packjob why
    """
    from packjob.api import runs as api

    explained = api.why(found := projects.open_run(run, unit, step))
    if json:
        units = [
            {
                **status.identity,
                "state": status.state,
                "cause": finding.cause,
                "summary": finding.summary,
                "advice": finding.advice,
                "evidence": finding.evidence,
                "request": finding.request,
            }
            for status, finding in explained
        ]
        print(records.dumps({"run": found.path.name, "units": units}), end="")
    else:
        report.findings(explained)


@app.command()
def fetch(
    run: RunName = "latest",
    unit: Units = None,
    step: Steps = None,
    only: Annotated[
        list[str] | None, typer.Option(metavar="GLOB", help="Only the outputs that match.")
    ] = None,
    site: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="Look for RUN on this site too, if another machine submitted it.",
            autocompletion=complete_site,
        ),
    ] = None,
) -> None:
    """Fetch a run's logs and outputs, also while it runs.

    Example: packjob fetch --only '*.json'
    """
    from packjob.api import runs as api

    if site is not None:
        api.on_site(projects.of_runs(), site)
    fetched = api.fetch(found := projects.open_run(run, unit, step), only or [])
    report.ending(found, fetched.units, fetched.folder)


@app.command()
def cancel(run: RunName = "latest", unit: Units = None, step: Steps = None) -> None:
    """Stop a run. A running job gets SIGTERM first.

    Example: packjob cancel 3fa2c1
    """
    from packjob.runs.unit import tally

    units = (found := projects.open_run(run, unit, step)).cancel()
    if live := sum(not each.state.is_final for each in units):
        progress.say(f"Cancelling {report.count_of(live, found)}")
    else:
        progress.say(
            f"{report.name_of(found, unit or step).capitalize()} has ended already: {tally(units)}"
        )


@app.command()
def rm(
    runs: Annotated[
        list[str],
        typer.Argument(metavar="RUN...", help="Its label or name.", autocompletion=complete_run),
    ],
    force: Annotated[
        bool, typer.Option("--force", help="Cancel its jobs, and lose what was not fetched.")
    ] = False,
) -> None:
    """Remove a run with its logs and outputs, here and on its site.

    Example: packjob rm 3fa2c1
    """
    from packjob.api import runs as api

    for name in api.remove(projects.of_runs(), runs, force):
        progress.say(f"Removed run {name}")
