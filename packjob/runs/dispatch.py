"""One attempt on its way to a scheduler: rendered first, and only then sent."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from packjob import atomic, progress, records
from packjob.errors import PackjobError
from packjob.node.protocol import RETURNED_BAGGAGE, SECRETS, TASK, Terminal
from packjob.pins import Environment
from packjob.runs import secrets
from packjob.runs.cargo import Cargo
from packjob.runs.receipt import Attempt, Login
from packjob.runs.run import host_of
from packjob.runtimes import freight, runtime
from packjob.runtimes.freight import Freight
from packjob.schedulers import scheduler
from packjob.schedulers.hosts.host import Host
from packjob.schedulers.scheduler import SIF, SUBMITTED, Job, Scheduler
from packjob.spec.plan import Plan
from packjob.spec.site import Site
from packjob.store.cache import Cache
from packjob.store.oci import Image
from packjob.store.reference import Reference, component

# Room for outputs and temporary files, when the project does not say how much disk it needs.
SPARE_DISK_MIB = 2048


@dataclass(frozen=True)
class Target:
    """Where and how a plan is to run."""

    site: Site
    login: Login | None
    kind: str
    host: Host
    scheduler: Scheduler
    runtime: str
    repository: Reference | None  # if the nodes pull the image

    @classmethod
    def accepting(
        cls, plan: Plan, site: Site, project: str, kind: str | None, runtime_name: str | None
    ) -> Self:
        keys, kind = site.file, kind or scheduler.usual(site)
        login = Login(keys.ssh, keys.ssh_options, keys.store) if keys.ssh else None
        host = host_of(login, None if kind == "local" else keys.store)
        chosen = scheduler.find(kind, host)
        if named := runtime_name or keys.runtime:
            runtime.check_name(named)
        entered, repository = chosen.accept(plan, site, named), None
        if chosen.has_nodes and entered == "docker":
            name = f"{(keys.registry or '').rstrip('/')}/{component(project)}"
            repository = Reference.parse(name, site.document.place("registry"))
        progress.say(f"Using {kind} on {site.name or host.name}, with {entered}")
        return cls(site, login, kind, host, chosen, entered, repository)


class Dispatch:
    def __init__(
        self,
        run: str,
        number: int,
        target: Target,
        plan: Plan,
        cargo: Cargo,
        built: tuple[Environment, Image],
        cache: Cache,
    ) -> None:
        self._target, self._plan, self._cargo, self._cache = target, plan, cargo, cache
        self._locked, self._image = built
        self._has_baggage = plan.restarts and not target.scheduler.works_in_place
        self._job = self._describe(run, number)
        self.rendered = target.scheduler.render(self._job, target.site)
        self.attempt = Attempt(
            number, None, None, plan.units[0].resources, self._job.disk_mib, cargo.inputs
        )

    def deliver_image(self) -> None:
        if repository := self._target.repository:
            from packjob.store.push import push

            push(self._cache, self._image, repository)
        elif not self._job.freight:
            runtime.find(self._target.runtime, self._cache).prepare(self._image)

    def fill(self, path: Path, terminal: Terminal | None = None) -> None:
        (submitted := path / SUBMITTED).mkdir(exist_ok=True)
        self._cargo.stow(self._cache, submitted)
        task = self._cargo.task(self._job)
        task = replace(task, has_baggage=self._has_baggage, terminal=terminal)
        for name, text in (self.rendered | {TASK: records.dumps(task)}).items():
            (submitted / name).write_text(text, "utf-8", "surrogateescape")

    def ship(self, path: Path) -> str:
        """Gives the run's folder on the host."""
        shared, cache, host = dict(self._cargo.blobs), self._cache, self._target.host
        stored = self._job.freight or Freight({})
        if stored.sif:
            shared[SIF] = stored.sif
            atomic.link(path / SUBMITTED / SIF, str(cache.path(stored.sif.sha256)))
        layers = {blob.sha256: cache.path(blob.sha256) for blob in stored.blobs}
        there = host.ship(path, {name: blob.sha256 for name, blob in shared.items()}, layers)
        if self._plan.cache and (reply := host.run(there, ["mkdir", "-p", self._plan.cache])).code:
            raise PackjobError(
                f"{self._target.site.document.place('cache')}: {reply.told}. "
                "Name a folder that you may write to."
            )
        if values := secrets.values(self._plan):
            host.write(there, f"{SUBMITTED}/{SECRETS}", json.dumps(values).encode())
        return there

    def hand_over(self, there: str) -> str:
        """Gives the scheduler's id."""
        return self._target.scheduler.submit(self._job, there, self._target.site)

    def _describe(self, run: str, number: int) -> Job:
        target, plan, image = self._target, self._plan, self._image
        is_stored = target.scheduler.has_nodes and not target.repository
        # Slurm signals all of a job's processes, also the FUSE program that would serve a SIF.
        as_sif = target.runtime == "apptainer" and target.kind != "slurm"
        stored = freight.pack(image, self._cache, as_sif) if is_stored else None
        # An archive and what it unpacks to are on the node's disk together.
        carried = image.size + 2 * sum(blob.size for blob in self._cargo.blobs.values())
        needed_mib = (carried >> 20) + (stored.unpacked_mib if stored else 0) + SPARE_DISK_MIB
        private = [SECRETS] * bool(plan.secrets) + [RETURNED_BAGGAGE] * self._has_baggage
        return Job(
            run=run,
            plan=plan,
            unit=plan.units[0],
            runtime=target.runtime,
            image=f"{target.repository.name}@{image.digest}" if target.repository else image.digest,
            files=[TASK, *self._cargo.blobs, *private],
            disk_mib=plan.units[0].resources.disk_mib or needed_mib,
            freight=stored,
            packages=frozenset(package.name for package in self._locked.packages),
            attempt=number,
        )
