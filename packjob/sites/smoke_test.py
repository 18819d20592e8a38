"""One tiny job, submitted as any other, from a project and a store that last only for it."""

import inspect
import os
import re
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from packjob import progress
from packjob.agent import gpus
from packjob.agent.protocol import STDERR, STDOUT
from packjob.backends import registry
from packjob.backends.job_status import State
from packjob.backends.kubernetes import pod_paths
from packjob.backends.kubernetes.discovery import access
from packjob.backends.kubernetes.transfer.transport import VolumeTransport
from packjob.errors import InputError, PackjobError
from packjob.runs import folder
from packjob.runs.diagnosis import explain
from packjob.runs.gc import needs
from packjob.runs.run import Run
from packjob.runs.unit import UnitStatus
from packjob.sites import probe, verdicts
from packjob.sites.discovery import connect
from packjob.sites.verdicts import Outcome, Verdict
from packjob.spec import plan
from packjob.spec.flags import Flags
from packjob.spec.parsing.quantities import time_text
from packjob.spec.project import FILE, Project
from packjob.spec.site import Site
from packjob.store.cache import Cache
from packjob.submit.pipeline import Submission
from packjob.transport.base import Transport
from packjob.transport.remote import RemoteTransport

# How long a job that was cancelled is given to let go of its files.
LEAVING_S = 30

_PROJECT = {
    FILE: "name: packjob-check\ncommand: python probe.py\nresources: {memory: 1G, time: 10m}\n",
    "requirements.txt": "",
    ".packjobignore": "!*\n",  # a home folder may be a git repository that ignores everything
    "probe.py": inspect.getsource(probe),
    "packjob/agent/gpus.py": inspect.getsource(gpus),
}


def check(
    site: Site, flags: Flags, runtime: str | None, patience_s: int, cache: Cache
) -> list[Verdict]:
    """Ends at the first failure. A fault on this side, as in the build, is raised instead."""
    try:
        found = list(_login(host := connect(site.file)))
    except PackjobError as error:
        return [verdicts.failed("login", str(error))]

    with _passing(site, host, cache) as (place, project):
        planned = plan.make(project, place, flags)
        submission = Submission.of(project, place, planned, cache, runtime_name=runtime)
        try:
            run = Run(submission.submit())
        except InputError:
            raise
        except PackjobError as error:
            return [*found, verdicts.of_refusal(str(error), site.file.scheduler)]
        job_id = run.record.batches[0].job_id
        found.append(verdicts.fine("submission", f"{run.record.scheduler} took job {job_id}"))
        progress.say(f"Waiting up to {time_text(patience_s)} for job {job_id} to start")
        return [*found, *verdicts.of_job(_outcome(run, _awaited(run, patience_s), patience_s))]


def _login(host: Transport) -> Iterator[Verdict]:
    if isinstance(host, VolumeTransport):
        version, lacks = access.version(host.kubectl), access.check_rights(host.kubectl)
        yield verdicts.fine("login", f"kubectl reaches {host.name}, on Kubernetes {version}")
        yield from (Verdict("rights", "warning", lack, access.REMEDY) for lack in lacks)
    elif isinstance(host, RemoteTransport):
        host.run(".", ["true"])
        yield verdicts.fine("login", f"ssh reaches {host.name}")


def _awaited(run: Run, patience_s: int) -> UnitStatus:
    """A job that has started has its own time limit."""
    deadline = time.monotonic() + patience_s

    def is_settled(unit: UnitStatus) -> bool:
        if unit.state == State.QUEUED:
            return time.monotonic() > deadline
        return unit.state != State.RUNNING

    return run.follow(is_settled)[0]


def _outcome(run: Run, unit: UnitStatus, patience_s: int) -> Outcome:
    host, there = run.locate(unit.run_unit)
    stdout, stderr = (host.read(there, log).decode(errors="replace") for log in (STDOUT, STDERR))
    return Outcome(
        state=unit.state,
        host=unit.host,
        finding=explain.explain(run, unit),
        stdout=stdout,
        stderr=stderr,
        patience_s=patience_s,
        runtime=run.record.runtime,
        works_in_place=run.backend.capabilities.shares_folder
        and run.backend.capabilities.has_nodes,
        mounts=[mount.source for mount in run.record.plan.mounts],
        asked=unit.run_unit.planned.resources,
        scheduler=run.record.scheduler,
    )


@contextmanager
def _passing(site: Site, host: Transport, cache: Cache) -> Iterator[tuple[Site, Project]]:
    """The site with a store of its own inside the real one, and a project that the nodes see."""
    store = f"{site.file.store.rstrip('/')}/check-{os.urandom(4).hex()}"
    with ExitStack() as undo:
        if isinstance(host, RemoteTransport) or registry.default_for(site) == "local":
            top = Path(tempfile.mkdtemp(prefix="packjob-check-"))
        else:
            top = Path.home() / re.sub(r"^~/", "", store)
            top.mkdir(mode=0o700, parents=True)
        undo.callback(shutil.rmtree, top, ignore_errors=True)
        undo.callback(needs.forget, top, cache)
        if isinstance(host, VolumeTransport) and not host.transfer_pod.is_running():
            undo.callback(_dismiss, host)
        undo.callback(_withdraw, project := top / "project", host, store)
        for name, text in _PROJECT.items():
            (project / name).parent.mkdir(parents=True, exist_ok=True)
            (project / name).write_text(text)
        keys = site.file.model_copy(update={"store": store})
        yield replace(site, file=keys), Project.load(project)


def _withdraw(project: Path, host: Transport, store: str) -> None:
    """Also after Ctrl-C. A failure here must not hide what the check has found."""
    try:
        for run in (runs := list(map(Run, folder.every(project)))):
            run.cancel()
            _await_end(run)
        if isinstance(host, VolumeTransport):
            if runs or host.transfer_pod.is_running():  # else nothing was sent, and none may start
                host.discard(pod_paths.store(store))
        elif isinstance(host, RemoteTransport):
            host.discard(store)
    except PackjobError as error:
        progress.say(f"The job packjob-check or its folder {store} may be left: {error}")


def _dismiss(host: VolumeTransport) -> None:
    with suppress(PackjobError):  # it goes by itself in the end
        host.transfer_pod.stop_if_idle()


def _await_end(run: Run) -> None:
    deadline = time.monotonic() + LEAVING_S
    run.follow(lambda unit: unit.state.is_final or time.monotonic() > deadline)
