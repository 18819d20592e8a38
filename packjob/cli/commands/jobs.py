"""The commands `plan`, `run`, `submit`, `shell` and `notebook`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from packjob import progress, records
from packjob.cli import projects
from packjob.cli.commands.attach import LocalPort
from packjob.cli.help import Commands
from packjob.cli.options import (
    JOB_COMMAND,
    DryRun,
    Json,
    Label,
    NewTags,
    NoReuse,
    RuntimeName,
    SiteName,
    Wait,
    complete_run,
    takes_job,
)
from packjob.cli.views import report

if TYPE_CHECKING:
    from packjob.api.plan import JobOptions
    from packjob.runs.run import Run
    from packjob.runs.unit import UnitStatus

app = Commands()

FromRun = Annotated[
    str | None,
    typer.Option(
        "--from", metavar="RUN", help="Start at that run's checkpoint.", autocompletion=complete_run
    ),
]
Unfinished = Annotated[
    bool, typer.Option("--unfinished-inputs", help="Take run:RUN/PATH from a run that is not done.")
]


@app.command(context_settings=JOB_COMMAND)
@takes_job
def plan(
    job: "JobOptions", site: SiteName = None, no_reuse: NoReuse = False, json: Json = False
) -> None:
    """Show what would run, with which resources. Locks and builds nothing.

    Example: packjob plan --gpus 1
    """
    from packjob.api import plan as api
    from packjob.cli.views import plan as view

    preview = api.plan(*_in_project(job), site, not no_reuse)
    print(view.as_json(preview) if json else f"{view.as_text(preview)}\n", end="")


@app.command(context_settings=JOB_COMMAND)
@takes_job
def run(
    job: "JobOptions",
    runtime: RuntimeName = None,
    from_run: FromRun = None,
    unfinished: Unfinished = False,
    no_reuse: NoReuse = False,
    label: Label = None,
    tag: NewTags = None,
) -> None:
    """Run the job here as a node would, on your terminal, and exit with its exit code.

    Example: packjob run train.py --epochs 1
    """
    from packjob.api import submit as api

    options = api.SubmitOptions(
        runtime=runtime,
        from_run=from_run,
        unfinished_inputs=unfinished,
        reuse=not no_reuse,
        label=label,
        tags=tag or [],
    )
    ended = api.run(*_in_project(job), options)
    status = ended.status()
    report.ending(ended, status)
    raise _exit_as(status)


@app.command(context_settings=JOB_COMMAND)
@takes_job
def submit(
    job: "JobOptions",
    site: SiteName = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="NAME", help="htcondor, slurm, lsf, kubernetes or local.")
    ] = None,
    runtime: RuntimeName = None,
    from_run: FromRun = None,
    unfinished: Unfinished = False,
    label: Label = None,
    tag: NewTags = None,
    wait: Wait = False,
    dry_run: DryRun = False,
    no_reuse: NoReuse = False,
    skip_done: Annotated[
        bool, typer.Option("--skip-done", help="Leave out the units that an earlier run has done.")
    ] = False,
    assume_unchanged: Annotated[
        bool,
        typer.Option(
            "--assume-unchanged", help="With --skip-done: take mounts and URLs for unchanged."
        ),
    ] = False,
    json: Json = False,
) -> None:
    """Build, send what the site lacks, and submit the job.

    Example: packjob submit --site lab --gpus 1 --wait train.py --epochs 10
    """
    from packjob.api import submit as api

    options = api.SubmitOptions(
        site,
        scheduler,
        runtime,
        from_run,
        unfinished,
        skip_done,
        assume_unchanged,
        dry_run,
        not no_reuse,
        label,
        tag or [],
    )
    if submitted := api.submit(*_in_project(job), options):
        report.submitted(submitted, wait, json)
        return
    progress.say("Nothing is left to submit.")
    if json:
        print(records.dumps({"run": None, "units": []}), end="")


@app.command(context_settings=JOB_COMMAND)
@takes_job
def shell(
    job: "JobOptions",
    site: SiteName = None,
    runtime: RuntimeName = None,
    from_run: FromRun = None,
    unfinished: Unfinished = False,
) -> None:
    """Open a shell in the job's environment: here, or on a node of a site.

    Example: packjob shell --site lab --gpus 1
    """
    from packjob.api import attach
    from packjob.api import submit as api

    options = api.SubmitOptions(site, None, runtime, from_run, unfinished)
    raise _after_leaving(attach.shell(*_in_project(job), options))


@app.command(context_settings=JOB_COMMAND)
@takes_job
def notebook(
    job: "JobOptions",
    site: SiteName = None,
    runtime: RuntimeName = None,
    from_run: FromRun = None,
    unfinished: Unfinished = False,
    local_port: LocalPort = None,
) -> None:
    """Start JupyterLab in the job's environment, here or on a node, and print a link to it.

    Example: packjob notebook --site lab --gpus 1
    """
    from packjob.api import attach
    from packjob.api import submit as api

    options = api.SubmitOptions(site, None, runtime, from_run, unfinished)
    raise _after_leaving(attach.notebook(projects.of_code(), job, options, local_port))


def _after_leaving(ended: "Run") -> typer.Exit:
    """Fetch the files of a shell or a notebook, and say where they are."""
    from packjob.api import runs

    fetched = runs.fetch_ended(ended, ended.status())
    if fetched.units[0].detail:
        report.ending(ended, fetched.units)
    else:  # the exit code is only that of the last command typed
        report.outputs(ended.path)
    report.skipped(ended, fetched.skipped_bytes)
    return _exit_as(fetched.units)


def _in_project(job: "JobOptions") -> "tuple[Path, JobOptions]":
    project = projects.of_code()
    return project, replace(job, command=projects.from_here(job.command, project))


def _exit_as(units: "list[UnitStatus]") -> typer.Exit:
    """Take the exit code of the first unit that is not done."""
    return typer.Exit(next((unit.exit_code or 1 for unit in units if unit.state != "done"), 0))
