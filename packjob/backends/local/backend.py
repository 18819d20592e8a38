"""Run jobs on this machine, as many at once as its CPUs and GPUs allow."""

import os
import shutil
import signal
import socket
import subprocess
import sys
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from packjob import folders, parallel, platforms, progress
from packjob.agent.protocol import STDERR
from packjob.backends.base import Backend, Capabilities, ForegroundJob
from packjob.backends.job_status import JobHandle, JobStatus
from packjob.backends.job_template import JobTemplate
from packjob.backends.local import local_job, pid_lock, status
from packjob.backends.local.local_job import LocalBatch, LocalJob, TaskResources
from packjob.backends.machines import Gpu, Machine, Survey
from packjob.backends.mounts import read_only_point
from packjob.backends.validation import check_no_urls, check_single_task
from packjob.errors import InputError, PackjobError
from packjob.runtimes import machine, scripted
from packjob.spec.plan import Plan
from packjob.spec.resources import Resources
from packjob.spec.site import Site
from packjob.spec.units import Unit
from packjob.store.cache import Cache
from packjob.transport import process
from packjob.transport.base import ExecCommand


class Local(Backend):
    capabilities = Capabilities(
        has_nodes=False, takes_sif=True, has_exclusive=True, orders_steps=True
    )

    @classmethod
    def over_ssh(cls) -> type[Backend]:
        from packjob.backends.local.remote.backend import Remote

        return Remote

    def validate(self, plan: Plan, site: Site, runtime: str | None) -> str:
        if site.file.ssh:
            raise InputError(
                f"{site.document.place('ssh')}: the site has a scheduler of its own, so jobs "
                "may not run on its login node. Leave out --site or --scheduler."
            )
        check_single_task(plan, "this machine")
        check_no_urls(plan, "this machine")
        # All replicas of a group start together, however few CPUs there are.
        cpus = max((unit.resources.cpus for unit in plan.units if not unit.roles), default=0)
        gpus = max(sum(task.gpus for task in _task_resources(unit)) for unit in plan.units)
        _check_count("CPU", cpus, parallel.cpus())
        _check_count("GPU", gpus, len(machine.gpus(gpus)))
        for mount in plan.mounts:
            if mount.source != plan.cache and not Path(mount.source).exists():
                raise InputError(
                    f"the mount {mount.source} is not on this machine. Correct the path, "
                    "or move it under `sites:` in packjob.yaml, to the site that has it."
                )
        for mount in plan.mounts:
            if (point := read_only_point(mount, plan.mounts)) and not os.path.lexists(point):
                raise InputError(
                    f"the mount {mount} lies within a read-only mount that lacks {mount.target}. "
                    f"Make {point}, or give the mount another target."
                )
        return runtime or _usual_runtime(plan.platform or platforms.of_processor())

    def render(self, jobs: Sequence[JobTemplate], site: Site) -> dict[str, str]:
        first, own = jobs[0], list(map(_local_job, jobs))
        batch = LocalBatch(own, first.units_folder, first.plan.at_once, list(first.after))
        return {local_job.NAME: batch.text()}

    def submit(self, jobs: Sequence[JobTemplate], folder: str, site: Site) -> str:
        batch = Path(folder)
        with pid_lock.claim(batch) as claimed, (batch / STDERR).open("ab") as log:
            worker = subprocess.Popen(
                [sys.executable, "-P", "-m", "packjob.backends.local.worker_pool", folder],
                env=os.environ | {"PACKJOB_CACHE": str(folders.cache())},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[claimed.fileno()],
                start_new_session=True,
            )
            pid_lock.write_pid(batch, worker.pid)
        return str(worker.pid)

    def claim_foreground(self, *batches: str) -> ForegroundJob:
        claims = {Path(batch): pid_lock.claim(Path(batch)) for batch in batches}
        for batch in claims:
            pid_lock.write_pid(batch, os.getpid())

        def run(echo: bool, log: bool) -> str:
            from packjob.backends.local import worker_pool

            with ExitStack() as stack:
                for claimed in claims.values():
                    stack.enter_context(pid_lock.cleared_after(stack.enter_context(claimed)))
                cache = Cache(folders.cache())
                return str(worker_pool.run_in_foreground(list(claims), cache, echo, log))

        return ForegroundJob(str(os.getpid()), run)

    def status(self, folder: str, handles: Sequence[JobHandle]) -> list[JobStatus] | None:
        if not ((batch := Path(folder)) / pid_lock.WORKER).exists():
            return None
        return status.of_units(batch, handles)

    def cancel(self, folder: str, handles: Sequence[JobHandle], are_all: bool) -> None:
        batch = Path(folder)
        host, _ = pid_lock.read_pid(batch) or (socket.gethostname(), None)
        if host != socket.gethostname():
            raise PackjobError(f"the run is running on {host}. Cancel it from there.")
        if are_all:  # first, so that no other unit starts meanwhile
            (batch / pid_lock.CANCELLED).touch()
        states = [pid_lock.state_folder(batch, handle) for handle in handles]
        pids = set()
        for state in [batch, *filter(Path.exists, states)] if are_all else states:
            state.mkdir(parents=True, exist_ok=True)
            (state / pid_lock.CANCELLED).touch()  # a worker that is still starting checks for this
            if (found := pid_lock.read_pid(state)) and pid_lock.is_alive(state):
                pids.add(found[1])
        for pid in pids:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGTERM)

    def survey(self, folder: str, handle: JobHandle, resources: Resources) -> Survey:
        gpus = [Gpu("GPU") for _ in machine.gpus(resources.gpus)]
        return Survey([Machine(socket.gethostname(), parallel.cpus(), None, None, gpus)])

    def exec_command(self, folder: str, handle: JobHandle) -> ExecCommand:
        if sys.platform != "linux":
            raise InputError(
                "here a job runs in Docker's virtual machine, which packjob cannot reach into. "
                "Use `docker exec`, or start a new job with `packjob shell` or `notebook`."
            )
        return ExecCommand(
            ["sh", "-c", f'cd "$1" && {process.BOOTSTRAP}', "packjob", handle.folder]
        )


def _usual_runtime(platform: str) -> str:
    """Choose Docker only where isolate cannot start, as on macOS or under Ubuntu's AppArmor."""
    if not (any(map(shutil.which, ("docker", "podman"))) and platforms.runs_in_docker(platform)):
        return "isolate"
    with (cache := Cache(folders.cache())).in_use():
        return "docker" if scripted.why_not_isolate(platform, cache) else "isolate"


def _local_job(job: JobTemplate) -> LocalJob:
    unit = job.unit
    return LocalJob(
        units=list(job.names) or [unit.name],
        image=job.image,
        runtime=job.runtime,
        tasks=_task_resources(unit),
        repeats=unit.repeat,
        mounts=job.plan.mounts,
        pass_env=job.plan.pass_env,
        files=job.files,
        submitted_link=job.from_unit(job.submitted) if job.part else None,
        receives=job.receives,
    )


def _task_resources(unit: Unit) -> list[TaskResources]:
    """List what each task of a unit asks for."""
    counts = [role.replicas for role in unit.roles] or [1]
    return [
        TaskResources(
            parallel.cpus() if unit.has_all_cpus else each.resources.cpus,
            each.resources.gpus,
            each.resources.memory_mib,
            each.gpu_fit,
        )
        for each, count in zip(unit.requesters, counts, strict=True)
        for _ in range(count)
    ]


def _check_count(thing: str, asked: int, present: int) -> None:
    if asked > present:
        raise InputError(
            f"the job asks for {progress.counted(asked, thing)}, and this machine has {present}. "
            f"Pass --{thing.lower()}s {present}, or submit it to a cluster with --site NAME."
        )
