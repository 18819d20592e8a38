"""The command `retry`."""

from typing import Annotated

import typer

from packjob import progress
from packjob.cli import projects
from packjob.cli.help import Commands
from packjob.cli.options import Json, RunName, Steps, Units, Wait, takes_resources
from packjob.cli.views import report

app = Commands()


@app.command()
@takes_resources
def retry(
    flags: dict[str, str | None],
    run: RunName = "latest",
    unit: Units = None,
    step: Steps = None,
    new_code: Annotated[
        bool,
        typer.Option("--new-code", help="Use the project's code and packages as they are now."),
    ] = False,
    wait: Wait = False,
    json: Json = False,
) -> None:
    """Submit what did not finish again, from its checkpoint, with the same code or a fix.

    Example: packjob retry --memory 32G
    """
    from packjob.api import submit as api
    from packjob.runs.unit import tally
    from packjob.spec.flags import Flags

    changes = Flags.parse(flags)
    found = projects.open_run(run, unit, step)
    if count := api.retry(found, changes, new_code=new_code):
        progress.say(f"Submitted {report.count_of(count, found)} again")
    else:
        progress.say(
            f"Nothing to retry in {report.name_of(found, unit or step)}: {tally(found.status())}"
        )
        if not (wait or json):
            return
    report.started(found.select([]) if found.graph else found, wait, json)
