"""One batch of jobs, rendered and ready to send. Creating it changes nothing on the site."""

import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from packjob import atomic
from packjob.agent.protocol import AGENT, CODE, SECRETS
from packjob.agent.task import Terminal
from packjob.errors import PackjobError
from packjob.runs.layout import RunLayout
from packjob.runs.record import Attempt
from packjob.runtimes import runtime
from packjob.store.cache import Blob, Cache
from packjob.submission import parts, secrets, tasks
from packjob.submission.job import Built
from packjob.submission.steps.needs import StepNeeds
from packjob.submission.target import Target
from packjob.transport.base import BLOBS


class RenderedBatch:
    def __init__(
        self,
        run: str,
        folder: str | None,
        target: Target,
        built: Built,
        cache: Cache,
        terminal: Terminal | None = None,
        needs: StepNeeds | None = None,
    ) -> None:
        """`folder` is None for a run of one unit. `needs` is given for a step."""
        self.target, self.built, self.cache = target, built, cache
        self.folder, self._terminal, self._needs = folder or ".", terminal, needs
        self._submitted = RunLayout.submitted(self.folder)
        self._capabilities = target.backend.capabilities
        ordered = replace(built, jobs=needs.in_order(built.jobs)) if needs else built
        self._parts = parts.split(run, folder, target, ordered, cache)
        self.positions = dict(self._positions())
        if needs and needs.links:
            after = needs.after(self.positions)
            self._parts = [
                replace(part, template=replace(part.template, after=after, receives=True))
                for part in self._parts
            ]
        self.templates = [part.template for part in self._parts]
        # The scheduler's own files, by name.
        self.rendered = target.backend.render(self.templates, target.site)

    def attempts(self, index: int) -> dict[str, Attempt]:
        """Return each unit's attempt. `index` is that of this batch in run.json."""
        attempts = {}
        for part in self._parts:
            for job in part.jobs:
                changed = job.unit if job.attempt > 1 else None  # a retry may differ from the plan
                position, disk_mib = self.positions[job.unit.name], part.template.disk_mib
                attempts[job.unit.name] = Attempt(
                    job.attempt, index, position, disk_mib, changed, job.inputs, job.code
                )
        return attempts

    def push_images(self) -> None:
        """Give the images to the registry, or to this machine's runtime. `upload` sends others."""
        for image in {part.image.digest: part.image for part in self._parts}.values():
            if self.target.repository:
                from packjob.store.registry.push import push

                push(self.cache, image, self.target.repository)
            elif not self._capabilities.has_nodes:
                runtime.find(self.target.runtime, self.cache).prepare(image)

    def write_files(self, run: Path) -> None:
        """Write the submitted files into the run's folder on this machine."""
        (submitted := run / self._submitted).mkdir(parents=True, exist_ok=True)
        for name, blob in self._common_blobs.items():
            with atomic.writing(submitted / name) as file:
                file.writelines(self.cache.read(blob))
        texts = self.rendered | (self._needs.files(list(self.positions)) if self._needs else {})
        for part in self._parts:
            template = part.template
            (submitted / template.part).mkdir(exist_ok=True)
            for name, blob in part.blobs.items():  # inputs may be large, so they are only linked
                atomic.link(submitted / name, str(self.cache.path(blob.sha256)))
            if template.part:
                for name in {AGENT, CODE, SECRETS}.intersection(template.files) | {BLOBS}:
                    atomic.link(submitted / template.part / name, f"../{name}")
            texts |= template.in_part(
                tasks.files(part, self._capabilities, self._terminal, self._needs)
            )
        for name, text in texts.items():
            (submitted / name).write_text(text, "utf-8", "surrogateescape")

    def upload(self, run: Path) -> str:
        """Send what the site lacks, and return the run's folder there."""
        transport, plan = self.target.transport, self.built.plan
        named, layers = self._common_blobs, set[Blob]()
        for part in self._parts:
            named |= part.blobs
            layers.update(part.template.node_image.blobs if part.template.node_image else ())
        site_folder = transport.upload(run, self._submitted, named, layers, self.cache)
        if self._capabilities.manages_containers:
            return site_folder
        if plan.cache and (reply := transport.run(site_folder, ["mkdir", "-p", plan.cache])).code:
            raise PackjobError(
                f"{self.target.site.document.place('cache')}: {reply.cause}. "
                "Name a folder that you may write to."
            )
        if values := secrets.values(plan):
            transport.write(
                site_folder, f"{self._submitted}/{SECRETS}", json.dumps(values).encode()
            )
        return site_folder

    def _positions(self) -> Iterator[tuple[str, int]]:
        position = 0
        for job in (job for part in self._parts for job in part.jobs):
            yield job.unit.name, position
            position += 1 if self._capabilities.shares_folder else job.unit.tasks

    @property
    def _common_blobs(self) -> dict[str, Blob]:
        return {AGENT: self.built.bundle.agent, CODE: self.built.bundle.code}
