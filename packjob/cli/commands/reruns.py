"""The commands `rerun` and `export`."""

from pathlib import Path
from typing import Annotated

import typer

from packjob import progress, records
from packjob.cli import projects
from packjob.cli.help import Commands
from packjob.cli.options import (
    DryRun,
    Json,
    Label,
    NeededSteps,
    NewTags,
    RunName,
    RuntimeName,
    SiteName,
    Units,
    Wait,
    complete_run,
    takes_resources,
)
from packjob.cli.views import report

app = Commands()


@app.command()
@takes_resources
def rerun(
    flags: dict[str, str | None],
    run: Annotated[
        str,
        typer.Argument(
            metavar="[RUN|FILE]", help="A run's name, or an export.", autocompletion=complete_run
        ),
    ] = "latest",
    site: SiteName = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="NAME", help="Use this scheduler instead of the run's.")
    ] = None,
    runtime: RuntimeName = None,
    unit: Units = None,
    step: NeededSteps = None,
    label: Label = None,
    tag: NewTags = None,
    wait: Wait = False,
    dry_run: DryRun = False,
    trust: Annotated[
        bool,
        typer.Option("--trust", help="Give an export its mounts, secrets and scheduler settings."),
    ] = False,
    current_inputs: Annotated[
        bool,
        typer.Option("--current-inputs", help="Where no copy of an input is left, take today's."),
    ] = False,
    json: Json = False,
    account: Annotated[
        str | None, typer.Option(metavar="NAME", help="The accounting group.")
    ] = None,
) -> None:
    """Run a past run or an export again, with the code, image, inputs and variables that it had.

    Example: packjob rerun 3fa2c1 --site lab --wait
    """
    from packjob.api import submit as api
    from packjob.spec.flags import Flags
    from packjob.submission.rerun.request import RerunOptions

    changes = Flags.parse(flags | {"account": account})
    options = RerunOptions(
        site,
        scheduler,
        runtime,
        unit or [],
        step or [],
        changes,
        trust,
        current_inputs,
        dry_run,
        label,
        tag or [],
    )
    report.submitted(api.rerun(projects.of_runs(), run, options), wait, json)


@app.command()
def export(
    output: Annotated[
        Path, typer.Option("-o", "--output", metavar="FILE", help="The file to write, a tar file.")
    ],
    run: RunName = "latest",
    unit: Units = None,
    step: NeededSteps = None,
    no_inputs: Annotated[
        bool, typer.Option("--no-inputs", help="Record only the hashes of the inputs.")
    ] = False,
    with_outputs: Annotated[
        bool, typer.Option("--with-outputs", help="Add the outputs and metrics, to publish them.")
    ] = False,
    exclude: Annotated[
        list[str] | None,
        typer.Option(metavar="GLOB", help="Leave out the outputs that match, such as '*.ckpt'."),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace FILE if it exists.")] = False,
    json: Json = False,
) -> None:
    """Write a run as one file, which `packjob rerun FILE` runs with no network.

    Example: packjob export 3fa2c1 --with-outputs -o artifact.tar
    """
    from packjob.api import export as api

    name = api.export(
        projects.of_runs(),
        run,
        output,
        units=unit or [],
        steps=step or [],
        with_inputs=not no_inputs,
        with_outputs=with_outputs,
        excluded=exclude or [],
        force=force,
    )
    size = output.stat().st_size
    progress.say(f"Exported run {name} as {output}, {progress.size(size)}")
    if json:
        print(records.dumps({"run": name, "path": str(output), "size": size}), end="")
