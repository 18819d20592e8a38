"""The command `retry`."""

import typer

from packjob import progress
from packjob.cli import projects
from packjob.cli.options import Json, RunName, Steps, Units, Wait, takes_resources
from packjob.cli.views import report

app = typer.Typer()


@app.command()
@takes_resources
def retry(
    flags: dict[str, str | None],
    run: RunName = "latest",
    unit: Units = None,
    step: Steps = None,
    wait: Wait = False,
    json: Json = False,
) -> None:
    """Submit what did not finish again, from the same code and image, and its checkpoint.

    Example: packjob retry --memory 32G
    """
    from packjob.api import submit as api
    from packjob.runs.unit import tally
    from packjob.spec.flags import Flags

    changes = Flags.parse(flags)
    if count := api.retry(found := projects.open_run(run, unit, step), changes):
        progress.say(f"Submitted {report.count_of(count, found)} again")
    else:
        progress.say(
            f"Nothing to retry in {report.name_of(found, unit or step)}: {tally(found.status())}"
        )
        if not (wait or json):
            return
    report.started(found.select([]) if found.graph else found, wait, json)
