"""plan, run, shell and submit."""

import shlex
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from packjob import folders, progress, records
from packjob.cli import report, tables
from packjob.cli.options import (
    JOB_COMMAND,
    DryRun,
    JobOptions,
    Json,
    RuntimeName,
    SiteName,
    Wait,
    complete_run,
    takes_job,
)
from packjob.errors import InputError

if TYPE_CHECKING:
    from packjob.runs.unit import UnitStatus
    from packjob.spec.plan import Plan
    from packjob.spec.project import Project
    from packjob.spec.site import Site
    from packjob.spec.units import Unit
    from packjob.submit.pipeline import Submission

app = typer.Typer()

Earlier = Annotated[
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
def plan(job: JobOptions, site: SiteName = None, json: Json = False) -> None:
    """Show what would run, with which resources. Needs no lock and no network.

    Example: packjob plan --gpus 1
    """
    _, _, planned = _planned(job, site, is_run=False)
    if json:
        from packjob.runs.schema import convert

        print(convert.dumps(planned, len(planned.units) > records.MANY), end="")
        return
    rows = [
        [name, report.resources(each.resources), shlex.join(each.command)]
        for unit in planned.units
        for name, each in zip(_askers_names(unit), unit.requesters, strict=True)
    ]
    print(tables.table(["UNIT", "RESOURCES", "COMMAND"], rows))


@app.command(context_settings=JOB_COMMAND)
@takes_job
def run(
    job: JobOptions,
    runtime: RuntimeName = None,
    earlier: Earlier = None,
    unfinished: Unfinished = False,
) -> None:
    """Run the job here as a node would, on your terminal, and exit with its exit code.

    Example: packjob run train.py --epochs 1
    """
    from packjob.store.cache import Cache
    from packjob.submit.pipeline import Submission

    ended = Submission.of(
        *_planned(job, None, is_here=True),
        Cache(folders.cache()),
        "local",
        runtime,
        earlier,
        unfinished,
    ).run_here()
    status = ended.status()
    report.ending(ended, status)
    raise _exit_as(status)


@app.command(context_settings=JOB_COMMAND)
@takes_job
def submit(
    job: JobOptions,
    site: SiteName = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="NAME", help="htcondor, slurm, lsf, kubernetes or local.")
    ] = None,
    runtime: RuntimeName = None,
    earlier: Earlier = None,
    unfinished: Unfinished = False,
    wait: Wait = False,
    dry_run: DryRun = False,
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
    from packjob.store.cache import Cache
    from packjob.submit.pipeline import Submission

    if assume_unchanged and not skip_done:
        raise InputError("--assume-unchanged is for --skip-done. Add that, or leave it out.")
    # Naming the local scheduler is a way out of the default site.
    planned = _planned(job, site, is_here=scheduler == "local")
    submission = Submission.of(
        *planned, Cache(folders.cache()), scheduler, runtime, earlier, unfinished, dry_run
    )
    if skip_done and not submission.skip_done(assume_unchanged, dry_run):
        progress.say("Nothing is left to submit.")
        if json:
            print(records.dumps({"run": None, "units": []}), end="")
        return
    send(submission, dry_run, wait, json)


@app.command(context_settings=JOB_COMMAND)
@takes_job
def shell(
    job: JobOptions,
    site: SiteName = None,
    runtime: RuntimeName = None,
    earlier: Earlier = None,
    unfinished: Unfinished = False,
) -> None:
    """Open a shell in the job's world: here, or on a node of a site.

    Example: packjob shell --site lab --gpus 1
    """
    from packjob.runs.fetch import fetcher
    from packjob.store.cache import Cache
    from packjob.submit import shell
    from packjob.submit.pipeline import Submission

    asked = replace(job, command=job.command or shell.COMMAND)
    project, place, planned = _planned(asked, site, is_here=True)
    kind, cache = None if site else "local", Cache(folders.cache())
    ended = shell.enter(
        Submission.of(
            project, place, shell.planned(planned), cache, kind, runtime, earlier, unfinished
        )
    )
    (unit,) = status = ended.status()
    left = fetcher.fetch_unasked(ended).left_bytes if unit.state.is_final else 0
    if unit.detail:
        report.ending(ended, status)
    else:  # the exit code is only that of the last command typed
        report.outputs(ended.path)
    report.left_behind(ended, left)
    raise _exit_as(status)


def send(submission: "Submission", dry_run: bool, wait: bool, json: bool) -> None:
    if dry_run:
        report.rendered(submission.dispatch, json)
        return
    submitted = submission.submit()
    progress.say(f"Submitted run {submission.name}")
    report.submitted(submitted, wait, json)


def _exit_as(units: "list[UnitStatus]") -> typer.Exit:
    """As the first that is not done."""
    return typer.Exit(next((unit.exit_code or 1 for unit in units if unit.state != "done"), 0))


def _askers_names(unit: "Unit") -> list[str]:
    return [f"{unit.name}: {role.replicas} x {role.name}" for role in unit.roles] or [unit.name]


def _planned(
    job: JobOptions, site_name: str | None, is_here: bool = False, is_run: bool = True
) -> "tuple[Project, Site, Plan]":
    from packjob.runs import folder
    from packjob.spec import plan
    from packjob.spec.flags import Flags, lists, pairs
    from packjob.spec.project import Overrides, Project
    from packjob.spec.site import Site

    flags = Flags.parse(job.flags, job.env)
    name = folder.new_name(datetime.now(UTC)) if is_run else None
    given = pairs("--var", job.vars)
    project = Project.load(Path.cwd(), Overrides(given, name, flags.name, lists(job.sweep)))
    site = Site.load(site_name) if is_here else Site.chosen(site_name)
    planned = plan.make(project, site, flags, job.command)
    for doubt in plan.warnings(planned):
        progress.say(doubt)
    return project, site, planned
