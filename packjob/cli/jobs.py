"""plan, run and submit."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from packjob import folders, progress, records
from packjob.cli import report
from packjob.cli.options import JOB_COMMAND, JobOptions, Json, RuntimeName, SiteName, takes_job

if TYPE_CHECKING:
    from packjob.spec.plan import Plan
    from packjob.spec.project import Project
    from packjob.spec.site import Site

app = typer.Typer()


@app.command(context_settings=JOB_COMMAND)
@takes_job
def plan(job: JobOptions, site: SiteName = None, json: Json = False) -> None:
    """Show what would run, with which resources. Needs no lock and no network."""
    _, _, planned = _planned(job, site)
    if json:
        print(records.dumps(planned), end="")
        return
    rows = [
        [unit.name, report.resources(unit.resources), shlex.join(unit.command)]
        for unit in planned.units
    ]
    report.table(["UNIT", "RESOURCES", "COMMAND"], rows)


@app.command(context_settings=JOB_COMMAND)
@takes_job
def run(job: JobOptions, runtime: RuntimeName = None) -> None:
    """Run the job here as a node would, on your terminal, and exit with its exit code."""
    from packjob.runs.submission import Submission
    from packjob.store.cache import Cache

    ended = Submission(
        *_planned(job, None, is_here=True), Cache(folders.cache()), "local", runtime
    ).run_here()
    status = ended.status()
    report.ending(ended, status)
    raise typer.Exit(status.exit_code or (0 if status.state == "done" else 1))


@app.command(context_settings=JOB_COMMAND)
@takes_job
def submit(
    job: JobOptions,
    site: SiteName = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="NAME", help="htcondor, slurm or local.")
    ] = None,
    runtime: RuntimeName = None,
    wait: Annotated[
        bool, typer.Option("--wait", help="Follow the run, and bring its results home.")
    ] = False,
    dry_run: Annotated[
        bool,
        typer.Option("--dry-run", help="Print what the scheduler would get, and send nothing."),
    ] = False,
    json: Json = False,
) -> None:
    """Build, send what the site lacks, and submit the job."""
    from packjob.runs.submission import Submission
    from packjob.store.cache import Cache

    # Naming the local scheduler is a way out of the default site.
    planned = _planned(job, site, is_here=scheduler == "local")
    submission = Submission(*planned, Cache(folders.cache()), scheduler, runtime)
    if dry_run:
        files = submission.rendered
        print(records.dumps({"files": files}) if json else next(iter(files.values())), end="")
        return

    submitted = submission.submit()
    progress.say(f"Submitted run {submission.name}")
    if not wait:
        progress.say("Follow it with `packjob status` and `packjob logs`.")
        if json:
            report.status(submitted, submitted.status(), json)
        else:
            print(submission.name)
        return
    status = report.follow(submitted, quiet=json)
    if status.state.is_final:
        submitted.fetch()
    report.ending(submitted, status)
    if json:
        report.status(submitted, status, json)
    raise typer.Exit(0 if status.state == "done" else 1)


def _planned(
    job: JobOptions, site_name: str | None, is_here: bool = False
) -> "tuple[Project, Site, Plan]":
    from packjob.spec import plan
    from packjob.spec.project import Project
    from packjob.spec.site import Site

    flags = plan.Flags.parse(job.flags, job.env)
    project = Project.load(Path.cwd())
    site = Site.load(site_name) if is_here else Site.chosen(site_name)
    planned = plan.make(project, site, flags, job.command)
    for doubt in plan.doubts(planned):
        progress.say(doubt)
    return project, site, planned
