"""The stages between a plan and a submitted job.

`run`, `submit`, `shell`, `retry`, `rerun` and `site check` differ only in their SubmitRequest.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from packjob.backends.base import ForegroundJob, RefusedError
from packjob.runs import folder
from packjob.runs.record import RunRecord
from packjob.runs.run import Run
from packjob.runtimes.runtime import ImageFormat
from packjob.spec.plan import Plan
from packjob.spec.site import Site
from packjob.store.cache import Cache
from packjob.submit import early_upload, secrets
from packjob.submit.job import Built
from packjob.submit.recording import ExistingRun, NewRun
from packjob.submit.submission import Submission
from packjob.submit.target import Target


class Source(Protocol):
    """Supplies the images, the code and the inputs: from the project, or from an earlier run."""

    def build(self, plan: Plan, target: Target, cache: Cache) -> Built: ...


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
        yield Submission(run.name, run.batch(built), target, built, cache, request.terminal_size)


def submit(request: SubmitRequest, submission: Submission) -> Run:
    """Hand a prepared submission to its scheduler."""
    path, record = _send(request.run, submission, submission.submit)
    return Run(path, record=record)


def claim(request: SubmitRequest, submission: Submission) -> ForegroundJob:
    """Take a prepared submission to run in this process, in place of `submit`."""
    claimed: list[ForegroundJob] = []

    def start(site_folder: str) -> str:
        claimed.append(submission.target.backend.claim_foreground(site_folder))
        return claimed[0].job_id

    _send(request.run, submission, start)
    return claimed[0]


def _send(
    run: NewRun | ExistingRun, submission: Submission, start: Callable[[str], str]
) -> tuple[Path, RunRecord]:
    """Record the attempt before its files are uploaded, so that every job belongs to a run."""
    transport, writer = submission.target.transport, submission.record_writer
    submission.preflight()
    submission.push_images()
    with run.record(submission) as (path, record):
        try:
            site_folder = submission.upload(path)
            if transport.login:
                folder.write_record(path, record := replace(record, folder=site_folder), writer)
        except BaseException:
            run.discard()
            raise
        try:
            job_id = start(site_folder)
        except RefusedError:  # after any other error a job may exist, so the run stays
            if run.discard():
                transport.discard(site_folder)
            raise
        *earlier, batch = record.batches
        record = replace(record, batches=[*earlier, replace(batch, job_id=job_id)])
        folder.write_record(path, record, writer)
    return path, record
