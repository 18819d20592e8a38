"""From a plan to a run: build, pack, render, and only then act."""

import os
import shutil
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from packjob import __version__, platforms, progress, records
from packjob.image.build import build
from packjob.lock import cuda, lockfile, wishes
from packjob.node.protocol import TASK
from packjob.runs import advice, folder
from packjob.runs.cargo import Cargo
from packjob.runs.receipt import Attempt, Login, Receipt, UnitRecord
from packjob.runs.run import Run, host_of
from packjob.runtimes import freight, machine, runtime
from packjob.runtimes.freight import Freight
from packjob.schedulers import scheduler
from packjob.schedulers.local import presence, worker
from packjob.schedulers.local.order import Order
from packjob.schedulers.scheduler import SIF, SUBMITTED, Job, RefusedError
from packjob.spec.plan import Plan, fitted
from packjob.spec.project import Project, script_of
from packjob.spec.site import Site
from packjob.store.cache import Cache
from packjob.store.reference import Reference, component

# Room for outputs and temporary files, when the project does not say how much disk it needs.
SPARE_DISK_MIB = 2048


class Submission:
    """Making one builds the image and renders the job, but leaves no run and sends nothing."""

    def __init__(
        self,
        project: Project,
        site: Site,
        plan: Plan,
        cache: Cache,
        scheduler_name: str | None = None,
        runtime_name: str | None = None,
    ) -> None:
        self._project, self._site, self._plan, self._cache = project, site, plan, cache
        ssh = site.file.ssh
        self._login = Login(ssh, site.file.ssh_options, site.file.store) if ssh else None
        self._kind = scheduler_name or scheduler.usual(site)
        self._host = host_of(self._login, None if self._kind == "local" else site.file.store)
        self._scheduler = scheduler.find(self._kind, self._host)
        if named := runtime_name or site.file.runtime:
            runtime.check_name(named)
        self._runtime = self._scheduler.accept(plan, site, named)
        self._repository = self._repository_for_nodes()
        progress.say(f"Using {self._kind} on {site.name or self._host.name}, with {self._runtime}")

        # Held until the run is on record, so that `packjob gc` takes nothing from under it.
        self._hold = ExitStack()
        self._hold.enter_context(cache.in_use())
        self._cargo = Cargo.pack(project, plan, cache)
        usual = platforms.DEFAULT if self._scheduler.has_nodes else platforms.of_processor()
        asked = wishes.gather(project, script_of(plan.units[0].command))
        locked = lockfile.ensure(asked, plan.platform or usual, cache)
        self._locked = lockfile.as_nix(locked, plan.nix)
        self._plan = fitted(plan, site, self._locked.platform, cuda.fit(self._locked))
        self._image = build(asked, self._locked, cache)
        if warning := advice.on_gpus(plan.units[0].resources, self._locked, cache):
            progress.say(warning)
        self._created = datetime.now(UTC)
        self.name = folder.new_name(self._created)
        self._job = self._describe()
        self.rendered = self._scheduler.render(self._job, site)

    def submit(self) -> Run:
        self._deliver_image()
        with folder.drafting(self._project.folder, self.name) as path:
            self._fill(path)
            there = self._ship(path)
            attempt = Attempt(1, there if self._login else None, None)
            # Written first, so that a job is never queued that no run knows of.
            folder.write_receipt(path, self._receipt(attempt))
        self._hold.close()
        try:
            job_id = self._scheduler.submit(self._job, there, self._site)
        except RefusedError:
            # Only now is it certain that there is no job. After any other failure the run stays.
            self._host.discard(there)
            shutil.rmtree(path, ignore_errors=True)
            raise
        finally:
            if path.exists():
                folder.mark_latest(path)
        folder.write_receipt(path, self._receipt(replace(attempt, job_id=job_id)))
        return Run(path)

    def run_here(self, echo: bool = True) -> Run:
        """Run the job to its end in this process, without waiting for free CPUs."""
        self._deliver_image()
        with folder.drafting(self._project.folder, self.name) as path:
            self._fill(path)
            claimed = presence.claim(path)
            presence.announce(claimed, os.getpid())
            folder.write_receipt(path, self._receipt(Attempt(1, None, str(os.getpid()))))
        self._hold.close()
        folder.mark_latest(path)
        with claimed:
            order = Order.load(path)
            gpus = machine.gpus(order.gpus, order.gpu_fit)[: order.gpus]
            worker.execute(path, order, self._cache, gpus, echo)
        return Run(path)

    def _repository_for_nodes(self) -> Reference | None:
        if not self._scheduler.has_nodes or self._runtime != "docker":
            return None
        prefix = (self._site.file.registry or "").rstrip("/")
        name = f"{prefix}/{component(self._project.name)}"
        return Reference.parse(name, self._site.document.place("registry"))

    def _deliver_image(self) -> None:
        if self._repository:
            from packjob.store.push import push

            push(self._cache, self._image, self._repository)
        elif not self._job.freight:
            runtime.find(self._runtime, self._cache).prepare(self._image)

    def _ship(self, path: Path) -> str:
        shared, cache = dict(self._cargo.blobs), self._cache
        stored = self._job.freight or Freight({})
        if stored.sif:
            shared[SIF] = stored.sif
            (path / SUBMITTED / SIF).symlink_to(cache.path(stored.sif.sha256))
        layers = {blob.sha256: cache.path(blob.sha256) for blob in stored.blobs}
        return self._host.ship(path, {name: blob.sha256 for name, blob in shared.items()}, layers)

    def _describe(self) -> Job:
        unit, digest = self._plan.units[0], self._image.digest
        is_stored = self._scheduler.has_nodes and not self._repository
        stored = freight.pack(self._runtime, self._image, self._cache) if is_stored else None
        # An archive and what it unpacks to are on the node's disk together.
        carried = self._image.size + 2 * sum(blob.size for blob in self._cargo.blobs.values())
        unpacked_mib = stored.unpacked_mib if stored else 0
        return Job(
            run=self.name,
            plan=self._plan,
            unit=unit,
            runtime=self._runtime,
            image=f"{self._repository.name}@{digest}" if self._repository else digest,
            files=[TASK, *self._cargo.blobs],
            disk_mib=unit.resources.disk_mib or (carried >> 20) + unpacked_mib + SPARE_DISK_MIB,
            freight=stored,
            packages=frozenset(package.name for package in self._locked.packages),
        )

    def _fill(self, path: Path) -> None:
        self._cache.enrol("runs", path)
        (path / SUBMITTED).mkdir()
        self._cargo.stow(self._cache, path / SUBMITTED)
        task = self._cargo.task(self.name, self._plan, self._plan.units[0])
        for name, text in (self.rendered | {TASK: records.dumps(task)}).items():
            (path / SUBMITTED / name).write_text(text, "utf-8", "surrogateescape")

    def _receipt(self, attempt: Attempt) -> Receipt:
        image = self._image
        return Receipt(
            run=self.name,
            created=self._created.isoformat(timespec="seconds"),
            packjob=__version__,
            site=self._site.name,
            login=self._login,
            scheduler=self._kind,
            runtime=self._runtime,
            git_commit=self._cargo.git_commit,
            snapshot=self._cargo.code.sha256,
            inputs={path: blob.sha256 for path, blob in self._cargo.inputs.items()},
            units=[
                UnitRecord(self._plan.units[0].name, image.digest, image.config.digest, [attempt])
            ],
            plan=self._plan,
            locks=[self._locked],
        )
