"""Jobs on this machine, as many at once as its CPUs and GPUs allow."""

import os
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from packjob import folders, parallel, progress
from packjob.errors import InputError, PackjobError
from packjob.node.protocol import STDERR
from packjob.runtimes import machine
from packjob.schedulers.hosts import pipes
from packjob.schedulers.hosts.host import Door, Host
from packjob.schedulers.local import order, presence
from packjob.schedulers.local.order import Order
from packjob.schedulers.scheduler import (
    Gpu,
    Job,
    Machine,
    Sighting,
    State,
    Survey,
    check_lone_task,
    check_no_urls,
)
from packjob.spec.plan import Plan
from packjob.spec.resources import Resources
from packjob.spec.site import Site


class Local:
    has_nodes = False
    works_in_place = True

    def __init__(self, host: Host) -> None:
        del host  # always this machine

    def accept(self, plan: Plan, site: Site, runtime: str | None) -> str:
        if site.file.ssh:
            raise InputError(
                f"{site.document.place('ssh')}: the local scheduler runs only on this machine. "
                "Leave out --site, or use the site's own scheduler."
            )
        check_lone_task(plan, "this machine")
        check_no_urls(plan, "this machine")
        for asked in (unit.resources for unit in plan.units):
            _check_count("CPU", asked.cpus, parallel.cpus())
            _check_count("GPU", asked.gpus, len(machine.gpus(asked.gpus)))
        for mount in plan.mounts:
            if mount.source != plan.cache and not Path(mount.source).exists():
                raise InputError(
                    f"the mount {mount.source} is not on this machine. Mend the path, "
                    "or move it from packjob.yaml to the file of the site that has it."
                )
        return runtime or "isolate"

    def render(self, job: Job, site: Site) -> dict[str, str]:
        asked = job.unit.resources
        wanted = Order(
            unit=job.unit.name,
            image=job.image,
            runtime=job.runtime,
            cpus=asked.cpus,
            gpus=asked.gpus,
            shared_memory_mib=asked.memory_mib,
            mounts=job.plan.mounts,
            pass_env=job.plan.pass_env,
            files=job.files,
            gpu_fit=job.unit.gpu_fit,
        )
        return {order.NAME: wanted.text()}

    def submit(self, job: Job, folder: str, site: Site) -> str:
        run = Path(folder)
        with presence.claim(run) as claimed, (run / STDERR).open("ab") as log:
            worker = subprocess.Popen(
                [sys.executable, "-P", "-m", "packjob.schedulers.local.worker", folder],
                env=os.environ | {"PACKJOB_CACHE": str(folders.cache())},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[claimed.fileno()],
                start_new_session=True,
            )
        return str(worker.pid)

    def observe(self, folder: str) -> Sighting | None:
        if not ((run := Path(folder)) / presence.WORKER).exists():
            return None
        if presence.is_alive(run):
            return Sighting(State.RUNNING if (run / presence.STARTED).exists() else State.QUEUED)
        return Sighting(State.CANCELLED if (run / presence.CANCELLED).exists() else State.LOST)

    def cancel(self, folder: str) -> None:
        run = Path(folder)
        where, pid = presence.whereabouts(run) or (socket.gethostname(), None)
        if where != socket.gethostname():
            raise PackjobError(f"run {run.name} is running on {where}. Cancel it from there.")
        (run / presence.CANCELLED).touch()  # which a worker that is still starting looks for
        with suppress(ProcessLookupError):
            if pid:
                os.kill(pid, signal.SIGTERM)

    def survey(self, folder: str, asked: Resources) -> Survey:
        gpus = [Gpu("GPU") for _ in machine.gpus(asked.gpus)]
        return Survey([Machine(socket.gethostname(), parallel.cpus(), None, None, gpus)])

    def door(self, folder: str) -> Door:
        return Door(["sh", "-c", pipes.BOOT])


def _check_count(thing: str, asked: int, present: int) -> None:
    if asked > present:
        raise InputError(
            f"the job asks for {progress.counted(asked, thing)}, and this machine has {present}. "
            f"Pass --{thing.lower()}s {present}, or submit it to a cluster with --site NAME."
        )
