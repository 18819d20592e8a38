"""Start jobs. Each function makes a SubmitRequest, and gives it to the pipeline."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packjob import folders, plugins
from packjob.api.plan import JobOptions
from packjob.errors import InputError
from packjob.runs import folder
from packjob.runs.labels import Labels
from packjob.runs.run import Run
from packjob.spec.plan import Plan
from packjob.spec.resources import Request
from packjob.spec.site import Site
from packjob.store.cache import Cache
from packjob.submission import pipeline
from packjob.submission import retry as retries
from packjob.submission.pipeline import SubmitRequest
from packjob.submission.project_source import ProjectSource
from packjob.submission.recording import NewRun
from packjob.submission.rerun import request as reruns
from packjob.submission.rerun.request import RerunOptions
from packjob.submission.steps import summary


@dataclass(frozen=True)
class SubmitOptions:
    site: str | None = None
    scheduler: str | None = None
    runtime: str | None = None
    from_run: str | None = None  # the job starts at this run's checkpoint
    unfinished_inputs: bool = False  # `run:` inputs may come from runs that are not done
    skip_done: bool = False
    assume_unchanged: bool = False
    is_dry_run: bool = False
    reuse: bool = True  # the results of a pipeline's unchanged steps
    label: str | None = None
    tags: Sequence[str] = ()


@dataclass(frozen=True)
class DryRun:
    files: dict[str, str]  # what the scheduler would get, by name and with the main file first


def submit(project: Path, job: JobOptions, options: SubmitOptions) -> Run | DryRun | None:
    """Submit the project's job as a new run. Return None if `skip_done` leaves nothing."""
    if options.assume_unchanged and not options.skip_done:
        raise InputError("--assume-unchanged is for --skip-done. Add that, or leave it out.")
    return _submit(_request(project, job, options), options.is_dry_run)


def run(project: Path, job: JobOptions, options: SubmitOptions) -> Run:
    """Run the job to its end on this machine, passing its output through."""
    request = _request(project, job, replace(options, scheduler=plugins.LOCAL))
    with pipeline.prepare(request, Cache(folders.cache())) as submission:
        summary.report(submission.built)
        claimed = pipeline.claim(request, submission)
    return Run(Path(claimed.run(True, True)))


def retry(run: Run, changes: Request, *, new_code: bool = False) -> int:
    """Submit a run's unfinished units again, and return how many they are.

    With `new_code` they get the project's files, lock and image as those are today.
    """
    with run.locked():
        if not (request := retries.request(run, changes, new_code)):
            return 0
        with pipeline.prepare(request, Cache(folders.cache())) as submission:
            if submission.built.jobs:
                pipeline.submit(request, submission)
            return len(submission.built.jobs)


def rerun(project: Path, run: str, options: RerunOptions) -> Run | DryRun:
    """Submit a past run or an export as a new run, with the code, image and inputs that it had."""
    with (cache := Cache(folders.cache())).in_use():
        request = reruns.request(project, run, options, cache)
        assert isinstance(request.run, NewRun)
        request = replace(request, run=_labelled(request.run, options.label, options.tags))
        submitted = _submit(request, options.is_dry_run)
    assert submitted  # a rerun skips no unit
    return submitted


def chosen_site(options: SubmitOptions) -> Site:
    """Naming the local scheduler is the way to leave out the default site."""
    return (Site.load if options.scheduler == plugins.LOCAL else Site.chosen)(options.site)


def _request(path: Path, job: JobOptions, options: SubmitOptions) -> SubmitRequest:
    project = job.load(path, folder.new_name())
    site = chosen_site(options)
    source = ProjectSource(
        project,
        options.from_run,
        options.unfinished_inputs,
        options.skip_done,
        options.assume_unchanged,
        options.is_dry_run,
        options.reuse,
    )
    return request_for(job.plan(project, site), site, source, options)


def request_for(
    plan: Plan, site: Site, source: pipeline.NewRunSource, options: SubmitOptions
) -> SubmitRequest:
    """Return the request for a new run."""
    run = _labelled(source.new_run(), options.label, options.tags)
    return SubmitRequest(plan, site, source, run, options.scheduler, options.runtime)


def _labelled(run: NewRun, label: str | None, tags: Sequence[str]) -> NewRun:
    labels = Labels.parse(label, tags)
    folder.check_label(run.project, label)
    return replace(run, labels=labels)


def _submit(request: SubmitRequest, is_dry_run: bool) -> Run | DryRun | None:
    request = replace(request, is_dry_run=is_dry_run)
    with pipeline.prepare(request, Cache(folders.cache())) as submission:
        if not (submission.built.jobs or submission.built.reused):
            return None
        summary.report(submission.built)
        return DryRun(submission.rendered) if is_dry_run else pipeline.submit(request, submission)
