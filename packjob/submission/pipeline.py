"""The stages between a plan and a submitted job.

`run`, `submit`, `shell`, `retry`, `rerun` and `site check` differ only in their SubmitRequest.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from packjob import folders
from packjob.backends.base import ForegroundJob, RefusedError
from packjob.errors import PackjobError
from packjob.runs import folder, site_files, site_listing
from packjob.runs.record import RunRecord
from packjob.runs.run import Run
from packjob.runtimes.runtime import ImageFormat
from packjob.spec.plan import Plan
from packjob.spec.site import Site
from packjob.store.cache import Cache
from packjob.submission import early_upload, secrets
from packjob.submission.job import Built
from packjob.submission.prepared import Submission
from packjob.submission.recording import ExistingRun, NewRun
from packjob.submission.target import Target


class Source(Protocol):
    """Supplies the images, the code and the inputs: from the project, or from an earlier run."""

    def build(self, plan: Plan, target: Target, cache: Cache) -> Built: ...


class NewRunSource(Source, Protocol):
    """A source that also describes the run to create for it."""

    def new_run(self) -> NewRun: ...


@dataclass(frozen=True)
class SubmitRequest:
    plan: Plan
    site: Site
    source: Source
    run: NewRun | ExistingRun
    scheduler: str | None = None  # by default the site's
    runtime: str | None = None  # by default the site's, or else the backend's choice
    terminal_size: list[int] | None = None  # rows and columns, for a shell on a terminal
    is_dry_run: bool = False


@contextmanager
def prepare(request: SubmitRequest, cache: Cache) -> Iterator[Submission]:
    """Validate, build, pack and render. `packjob gc` waits until the block has ended."""
    plan, run = request.plan, request.run
    secrets.values(plan)  # a missing one is refused before the build
    target = Target.validated(
        plan, request.site, run.project_name, request.scheduler, request.runtime
    )
    with cache.in_use():
        is_sent = target.image_format == ImageFormat.LAYERS and not request.is_dry_run
        with early_upload.sending(target.transport.store if is_sent else None, cache) as building:
            built = request.source.build(plan, target, building)
        yield Submission(run, target, built, cache, request.terminal_size)


def submit(request: SubmitRequest, submission: Submission) -> Run:
    """Hand a prepared submission to its scheduler."""
    path, record = _send(request.run, submission, submission.submit)
    return Run(path, record=record)


def claim(request: SubmitRequest, submission: Submission) -> ForegroundJob:
    """Take a prepared submission to run in this process, in place of `submit`.

    Its `run` returns the run's folder.
    """
    claimed: list[ForegroundJob] = []

    def start(site_folder: str) -> list[str]:
        batches = submission.folders(site_folder)
        claimed.append(submission.target.backend.claim_foreground(*batches))
        return [claimed[0].job_id] * len(batches)

    path, _ = _send(request.run, submission, start)

    def run(echo: bool, log: bool) -> str:
        ended = Path(claimed[0].run(echo, log)) if claimed else path
        return str(ended.parent if claimed and submission.built.steps else ended)

    return ForegroundJob(claimed[0].job_id if claimed else "", run)


def _send(
    run: NewRun | ExistingRun, submission: Submission, start: Callable[[str], Iterable[str]]
) -> tuple[Path, RunRecord]:
    """Record the attempt before its files are uploaded, so that every job belongs to a run."""
    transport, writer = submission.target.transport, submission.record_writer
    if run.batch_count:
        site_listing.check_current(transport, run.project / folders.RUNS / run.name)
    if submission.batches:
        submission.preflight()
    with run.record(submission) as (path, record):
        if not submission.batches:  # every step is reused
            return path, record
        try:
            site_folder = submission.upload(path)
            if transport.login:
                folder.write_record(path, record := replace(record, folder=site_folder), writer)
        except BaseException:
            run.discard()
            raise
        batches, first = list(record.batches), len(record.batches) - len(submission.batches)
        try:
            for index, job_id in enumerate(start(site_folder), first):
                batches[index] = replace(batches[index], job_id=job_id)
                folder.write_record(path, record := replace(record, batches=[*batches]), writer)
        except PackjobError as error:
            if batches[first].job_id is not None:
                site_files.publish(transport, path, record, writer)
                raise PackjobError(
                    f"{error}\nThe steps before it are submitted as run {path.name}. "
                    "`packjob retry` submits the others, and `packjob cancel` stops them."
                ) from None
            # After any other error a job may exist, so the run stays.
            if isinstance(error, RefusedError) and run.discard():
                transport.discard(site_folder)
            raise
        site_files.publish(transport, path, record, writer)
    return path, record
