"""A batch on its way to a scheduler: rendered first, and only then sent."""

import functools
import json
import posixpath
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from packjob import atomic
from packjob.agent.protocol import AGENT, CODE, RETURNED_ARCHIVE, SECRETS, TASK, VARIANTS
from packjob.agent.task import Terminal
from packjob.backends.job_template import SIF, SUBMITTED, JobTemplate
from packjob.errors import PackjobError
from packjob.runs.record import Attempt
from packjob.runtimes import node_image, runtime
from packjob.spec.plan import Plan
from packjob.store.cache import Blob, Cache
from packjob.store.oci import Image
from packjob.submit import secrets, tasks
from packjob.submit.bundle import JobBundle
from packjob.submit.jobs import Load, in_parts
from packjob.submit.target import Target
from packjob.transport.base import BLOBS

# Room for outputs and temporary files, when the project does not say how much disk it needs.
SPARE_DISK_MIB = 2048
# Where each job is sent the list of its part's units, a part has no more than this.
MOST_IN_A_PART = 500


@dataclass(frozen=True)
class _Part:
    job: JobTemplate
    loads: list[Load]
    cargo: JobBundle
    image: Image  # as the nodes get it

    @property
    def own_blobs(self) -> dict[str, Blob]:
        sif = self.job.node_image and self.job.node_image.sif
        own = self.cargo.input_archives | ({SIF: sif} if sif else {})
        return {posixpath.join(self.job.part, name): blob for name, blob in own.items()}


class Dispatch:
    def __init__(
        self,
        run: str,
        batch: str | None,
        target: Target,
        plan: Plan,
        cargo: JobBundle,
        loads: Sequence[Load],
        cache: Cache,
    ) -> None:
        """`batch` is its folder within a sweep's. None: the run has one unit."""
        self._run, self._target, self._plan = run, target, plan
        self._cargo, self._cache = cargo, cache
        self._is_sweep, self.folder = batch is not None, batch or "."
        self._is_apart = not target.backend.capabilities.shares_folder
        self._is_orchestrated = target.backend.capabilities.manages_containers
        self._carrying = functools.cache(self._carried)
        parts = in_parts(loads, MOST_IN_A_PART if self._is_apart else len(loads))
        self._parts = [self._part(number, alike) for number, alike in enumerate(parts, 1)]
        self._jobs = [part.job for part in self._parts]
        self.rendered = target.backend.render(self._jobs, target.site)

    @property
    def scripts(self) -> list[str]:
        """The files that the scheduler is handed, of which a sweep may have several."""
        main = posixpath.basename(next(iter(self.rendered)))
        return [text for name, text in self.rendered.items() if posixpath.basename(name) == main]

    def attempts(self, batch: int, is_planned: bool) -> dict[str, Attempt]:
        """By unit. `is_planned` tells that the units are still as the receipt's plan has them."""
        found, position = {}, 0
        for part in self._parts:
            for load in part.loads:
                changed = None if is_planned else load.unit
                found[load.unit.name] = Attempt(
                    load.attempt, batch, position, part.job.disk_mib, changed, load.inputs
                )
                position += load.unit.tasks if self._is_apart else 1
        return found

    def deliver_images(self) -> None:
        self._target.backend.preflight(self._jobs, self._target.site)
        for part in {part.job.image: part for part in self._parts}.values():
            if repository := self._target.repository:
                from packjob.store.registry.push import push

                push(self._cache, part.image, repository)
            elif not part.job.node_image:
                runtime.find(self._target.runtime, self._cache).prepare(part.image)

    def fill(self, run: Path, terminal: Terminal | None = None) -> None:
        (submitted := run / self.folder / SUBMITTED).mkdir(parents=True, exist_ok=True)
        self._cargo.stow(self._cache, submitted)
        files = dict(self.rendered)
        for part in self._parts:
            (own := submitted / part.job.part).mkdir(exist_ok=True)
            # Inputs may be large, so the run only points at the cache's.
            for name, blob in part.own_blobs.items():
                atomic.link(submitted / name, str(self._cache.path(blob.sha256)))
            if self._is_sweep:
                for name in {AGENT, CODE, SECRETS}.intersection(part.job.files) | {BLOBS}:
                    atomic.link(own / name, f"../{name}")
            units = [load.unit for load in part.loads]
            files |= part.job.in_part(
                tasks.files(part.job, units, part.cargo, self._target.backend, terminal)
            )
        for name, text in files.items():
            (submitted / name).write_text(text, "utf-8", "surrogateescape")

    def ship(self, run: Path) -> str:
        """Gives the run's folder on the host."""
        host, submitted = self._target.transport, posixpath.normpath(f"{self.folder}/{SUBMITTED}")
        shared, layers = {AGENT: self._cargo.agent, CODE: self._cargo.code}, set[Blob]()
        for part in self._parts:
            shared |= part.own_blobs
            layers.update(part.job.node_image.blobs if part.job.node_image else ())
        there = host.upload(run, submitted, shared, layers, self._cache)
        if self._is_orchestrated:
            return there
        if self._plan.cache and (reply := host.run(there, ["mkdir", "-p", self._plan.cache])).code:
            raise PackjobError(
                f"{self._target.site.document.place('cache')}: {reply.cause}. "
                "Name a folder that you may write to."
            )
        if values := secrets.values(self._plan):
            host.write(there, f"{submitted}/{SECRETS}", json.dumps(values).encode())
        return there

    def hand_over(self, there: str) -> str:
        """Gives the scheduler's id."""
        folder = there if self.folder == "." else f"{there}/{self.folder}"
        return self._target.backend.submit(self._jobs, folder, self._target.site)

    def _carried(self, digest: str) -> Image:
        image = Image.load(self._cache, digest)
        if not self._is_orchestrated:
            return image
        from packjob.build.image import code

        # The code stays out of it: more people may read a registry than the claim.
        return code.add_packed(image, {AGENT: self._cargo.agent}, self._cache)

    def _part(self, number: int, loads: list[Load]) -> _Part:
        target, plan, first = self._target, self._plan, loads[0]
        image, cargo = self._carrying(first.image.digest), self._cargo.resuming(first.inputs)
        is_stored = target.backend.capabilities.has_nodes and not target.repository
        as_sif = target.runtime == "apptainer" and target.backend.capabilities.takes_sif
        stored = node_image.pack(image, self._cache, as_sif) if is_stored else None
        # An archive and what it unpacks to are on the node's disk together.
        carried = image.size + 2 * sum(blob.size for blob in cargo.blobs.values())
        needed_mib = (carried >> 20) + (stored.unpacked_mib if stored else 0) + SPARE_DISK_MIB
        files = [TASK, VARIANTS, *cargo.blobs] if self._is_sweep else [TASK, *cargo.blobs]
        if plan.secrets:
            files.append(SECRETS)
        if plan.restarts and self._is_apart:
            files.append(RETURNED_ARCHIVE)
        job = JobTemplate(
            run=self._run,
            plan=plan,
            unit=first.unit,
            runtime=target.runtime,
            image=f"{target.repository.name}@{image.digest}" if target.repository else image.digest,
            files=files,
            disk_mib=first.unit.resources.disk_mib or needed_mib,
            node_image=stored,
            packages=frozenset(package.name for package in first.locked.packages),
            attempt=first.attempt,
            image_env=image.env(self._cache),
            names=[load.unit.name for load in loads if self._is_sweep],
            part=f"part-{number}" if self._is_sweep else "",
            batch=self.folder,
        )
        return _Part(job, loads, cargo, image)
