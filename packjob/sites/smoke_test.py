"""Check a site by submitting one tiny job, from a temporary project to a temporary store."""

import inspect
import os
import re
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from packjob import plugins, progress
from packjob.agent import gpus
from packjob.agent.protocol import STDERR, STDOUT
from packjob.backends import registry
from packjob.backends.job_status import State
from packjob.errors import InputError, PackjobError
from packjob.runs import folder
from packjob.runs.diagnosis import explain
from packjob.runs.gc import run_index
from packjob.runs.run import Run
from packjob.runs.unit import UnitStatus
from packjob.sites import check_results, probe
from packjob.sites.check_results import CheckResult, Outcome
from packjob.sites.discovery import connect
from packjob.spec import plan
from packjob.spec.flags import Flags
from packjob.spec.parsing.quantities import time_text
from packjob.spec.project import FILE, Project
from packjob.spec.site import Site
from packjob.store.cache import Cache
from packjob.submission import pipeline
from packjob.submission.pipeline import SubmitRequest
from packjob.submission.project_source import ProjectSource
from packjob.transport.base import Transport

# How long a cancelled job may take to end before its files are removed.
CANCEL_TIMEOUT_S = 30

_PROJECT = {
    FILE: "name: packjob-check\ncommand: python probe.py\nresources: {memory: 1G, time: 10m}\n",
    "requirements.txt": "",
    ".packjobignore": "!*\n",  # a home folder may be a git repository that ignores everything
    "probe.py": inspect.getsource(probe),
    "packjob/agent/gpus.py": inspect.getsource(gpus),
}


def check(
    site: Site, flags: Flags, runtime: str | None, timeout_s: int, cache: Cache
) -> list[CheckResult]:
    """Stop at the first failure. An error on this machine, as in the build, is raised instead."""
    try:
        found = list(_check_login(transport := connect(site.file)))
    except PackjobError as error:
        return [check_results.failed("login", str(error))]

    with _temporary_project(site, transport, cache) as (own_site, project):
        source, planned = ProjectSource(project), plan.make(project, own_site, flags)
        request = SubmitRequest(planned, own_site, source, source.new_run(), runtime=runtime)
        progress.say("Preparing a test job in a temporary project")
        with pipeline.prepare(request, cache) as submission:
            try:
                run = pipeline.submit(request, submission)
            except InputError:
                raise
            except PackjobError as error:
                return [*found, check_results.of_refusal(str(error), site.file.scheduler)]
        job_id = run.record.batches[0].job_id
        found.append(
            check_results.passed("submission", f"{run.record.scheduler} took job {job_id}")
        )
        progress.say(f"Waiting up to {time_text(timeout_s)} for job {job_id} to start")
        return [*found, *check_results.of_job(_outcome(run, _wait(run, timeout_s), timeout_s))]


def _check_login(transport: Transport) -> Iterator[CheckResult]:
    if login := transport.check_login():
        yield check_results.passed("login", login.summary)
        yield from (
            CheckResult("rights", "warning", it, login.remedy) for it in login.missing_rights
        )


def _wait(run: Run, timeout_s: int) -> UnitStatus:
    """The timeout applies only to the queue, since a job that has started has a time limit."""
    deadline = time.monotonic() + timeout_s

    def is_over(unit: UnitStatus) -> bool:
        if unit.state == State.QUEUED:
            return time.monotonic() > deadline
        return unit.state != State.RUNNING

    return run.follow(is_over)[0]


def _outcome(run: Run, unit: UnitStatus, timeout_s: int) -> Outcome:
    transport, run_folder = run.locate(unit.run_unit)
    stdout, stderr = (
        transport.read(run_folder, log).decode(errors="replace") for log in (STDOUT, STDERR)
    )
    return Outcome(
        state=unit.state,
        host=unit.host,
        finding=explain.explain(run, unit),
        stdout=stdout,
        stderr=stderr,
        timeout_s=timeout_s,
        runtime=run.record.runtime,
        works_in_place=run.backend.capabilities.shares_folder
        and run.backend.capabilities.has_nodes,
        mounts=[mount.source for mount in run.record.plan.mounts],
        asked=unit.run_unit.planned.resources,
        scheduler=run.record.scheduler,
    )


@contextmanager
def _temporary_project(
    site: Site, transport: Transport, cache: Cache
) -> Iterator[tuple[Site, Project]]:
    """Yield the site with a new store inside its real one, and a project that its nodes can see."""
    store = f"{site.file.store.rstrip('/')}/check-{os.urandom(4).hex()}"
    with ExitStack() as local_files:
        if transport.login or registry.default_for(site) == plugins.LOCAL:
            top = Path(tempfile.mkdtemp(prefix="packjob-check-"))
        else:
            top = Path.home() / re.sub(r"^~/", "", store)
            top.mkdir(mode=0o700, parents=True)
        local_files.callback(shutil.rmtree, top, ignore_errors=True)
        local_files.callback(run_index.forget, top, cache)
        project = top / "project"
        for name, text in _PROJECT.items():
            (project / name).parent.mkdir(parents=True, exist_ok=True)
            (project / name).write_text(text)
        (on_site := ExitStack()).enter_context(transport.temporary_store(store))
        on_site.callback(_cancel_runs, project)
        try:
            yield (
                replace(site, file=site.file.model_copy(update={"store": store})),
                Project.load(project),
            )
        finally:
            try:
                on_site.close()
            except PackjobError as error:  # it must not hide what the check has found
                progress.say(f"The job packjob-check or its folder {store} may be left: {error}")


def _cancel_runs(project: Path) -> None:
    deadline = time.monotonic() + CANCEL_TIMEOUT_S
    for run in map(Run, folder.every(project)):
        run.cancel()
        run.follow(lambda unit: unit.state.is_final or time.monotonic() > deadline)
