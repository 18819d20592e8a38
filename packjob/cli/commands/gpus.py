"""The command `gpus`."""

from typing import Annotated

import typer

from packjob import progress, records
from packjob.cli import projects
from packjob.cli.help import Commands
from packjob.cli.options import Json, SiteName, Vars, takes_resources

app = Commands()


@app.command()
@takes_resources
def gpus(
    given: dict[str, str | None],
    site: SiteName = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="NAME", help="Such as htcondor, slurm, lsf or kubernetes.")
    ] = None,
    hosts: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PATTERN",
            help="Only these hosts: gpu*, a host group, a feature, or a label as KEY=VALUE.",
        ),
    ] = None,
    var: Vars = None,
    json: Json = False,
) -> None:
    """Show which GPUs are free and who holds the rest, and which hosts fit the job.

    The job is the project's, or what the flags ask for. --queue shows only that queue or partition.

    Example: packjob gpus --site lab --gpus 2 --gpu-memory 40G
    """
    from packjob.api.gpus import list_gpus
    from packjob.cli.views.overview import Overview
    from packjob.spec.flags import pairs

    words = [word.strip() for each in hosts or () for word in each.split(",") if word.strip()]
    listing = list_gpus(
        projects.of_code(),
        site=site,
        scheduler=scheduler,
        hosts=words,
        resources=given,
        vars=pairs("--var", var or []),
    )
    overview = Overview(listing.inventory, listing.request)
    for note in overview.notes:
        progress.say(note)
    if json:
        is_large = len(listing.inventory.nodes) > records.MANY
        print(records.dumps(overview.document(listing.scheduler), is_large), end="")
    else:
        print(overview.text())
