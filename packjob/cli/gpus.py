"""gpus."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from packjob import progress, records
from packjob.cli.options import Json, SiteName, Vars, takes_resources
from packjob.errors import InputError

if TYPE_CHECKING:
    from packjob.runs.diagnosis.host_matching import Ask
    from packjob.spec.flags import Flags
    from packjob.spec.site import Site

app = typer.Typer()


@app.command()
@takes_resources
def gpus(
    given: dict[str, str | None],
    site: SiteName = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="NAME", help="htcondor, slurm, lsf or kubernetes.")
    ] = None,
    hosts: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PATTERN",
            help="Only these: gpu*, an LSF host group, a Slurm feature or a label, KEY=VALUE.",
        ),
    ] = None,
    var: Vars = None,
    json: Json = False,
) -> None:
    """Show which GPUs are free and who holds the rest, and which hosts fit the job.

    The job is the project's, or what the flags ask for. --queue keeps to that queue or partition.

    Example: packjob gpus --site lab --gpus 2 --gpu-memory 40G
    """
    from packjob.backends import inventory, registry
    from packjob.backends.registry import default_for
    from packjob.cli.overview import Overview
    from packjob.runs.diagnosis import host_matching
    from packjob.spec.flags import Flags
    from packjob.spec.site import Site

    flags, place = Flags.parse(given), Site.chosen(site)
    if (kind := scheduler or default_for(place)) == "local":
        raise InputError(
            "no HTCondor, Slurm or LSF here to ask for GPUs. Run this on a login node, or pass "
            "--site NAME (`packjob site add` makes one) or --scheduler kubernetes. For this "
            "machine's, run nvidia-smi."
        )
    ask, keys = _ask(place, flags, var or []), place.file
    host = registry.load(kind).connect(keys)
    words = [word.strip() for each in hosts or () for word in each.split(",") if word.strip()]
    taken = inventory.take(kind, host, inventory.Scope(flags.queue, words, keys))
    nodes = [host_matching.described(node, keys.gpu_types) for node in taken.nodes]

    overview = Overview(replace(taken, nodes=nodes), ask)
    for note in overview.notes:
        progress.say(note)
    if json:
        print(records.dumps(overview.document(kind), len(nodes) > records.MANY), end="")
    else:
        print(overview.text())


def _ask(site: "Site", flags: "Flags", variables: list[str]) -> "Ask | None":
    """A fault in the project does not hide the cluster, unless the user asked about a job."""
    from packjob.runs.diagnosis.host_matching import Ask, is_project
    from packjob.spec.flags import pairs

    is_asked = bool(flags.model_fields_set - {"env", "queue"})
    if not is_project(Path.cwd()):
        return Ask.of_flags(site, flags) if is_asked else None
    try:
        return Ask.of_project(Path.cwd(), site, flags, pairs("--var", variables))
    except InputError as error:
        if is_asked or variables:
            raise
        progress.say(f"Which hosts fit the job is left out: {error}")
        return None
