"""One batch of jobs, rendered and ready to send. Creating it changes nothing on the site."""

import json
import posixpath
from pathlib import Path

from packjob import atomic
from packjob.agent.protocol import AGENT, CODE, SECRETS
from packjob.agent.task import Terminal
from packjob.errors import PackjobError
from packjob.runs.layout import RunLayout
from packjob.runs.record import Attempt
from packjob.runs.serialization import RecordWriter
from packjob.runtimes import runtime
from packjob.store.cache import Blob, Cache
from packjob.submit import parts, secrets, tasks
from packjob.submit.job import Built
from packjob.submit.target import Target
from packjob.transport.base import BLOBS


class Submission:
    def __init__(
        self,
        run: str,
        batch: str | None,
        target: Target,
        built: Built,
        cache: Cache,
        terminal_size: list[int] | None = None,
    ) -> None:
        """`batch` is the folder of a sweep's batch, or None for a run of one unit."""
        self.target, self.built, self.cache = target, built, cache
        self.batch = batch or "."
        self.record_writer = RecordWriter()
        self._submitted = RunLayout.submitted(self.batch)
        self._capabilities = target.backend.capabilities
        self._terminal = None
        if built.plan.is_shell:
            self._terminal = Terminal(self._capabilities.has_nodes, terminal_size)
        self._parts = parts.split(run, batch, target, built, cache)
        self._templates = [part.template for part in self._parts]
        # The scheduler's own files, by name.
        self.rendered = target.backend.render(self._templates, target.site) if built.jobs else {}

    def attempts(self, batch: int) -> dict[str, Attempt]:
        """Return each unit's attempt. `batch` is the index of this batch in run.json."""
        attempts, position = {}, 0
        for part in self._parts:
            for job in part.jobs:
                changed = job.unit if batch else None  # a retry may differ from the stored plan
                attempts[job.unit.name] = Attempt(
                    job.attempt, batch, position, part.template.disk_mib, changed, job.inputs
                )
                position += 1 if self._capabilities.shares_folder else job.unit.tasks
        return attempts

    def preflight(self) -> None:
        self.target.transport.check_setup()
        self.target.backend.preflight(self._templates, self.target.site)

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
        texts = dict(self.rendered)
        for part in self._parts:
            template = part.template
            (submitted / template.part).mkdir(exist_ok=True)
            for name, blob in part.blobs.items():  # inputs may be large, so they are only linked
                atomic.link(submitted / name, str(self.cache.path(blob.sha256)))
            if template.part:
                for name in {AGENT, CODE, SECRETS}.intersection(template.files) | {BLOBS}:
                    atomic.link(submitted / template.part / name, f"../{name}")
            texts |= template.in_part(tasks.files(part, self._capabilities, self._terminal))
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

    def submit(self, site_folder: str) -> str:
        """Hand the batch to the scheduler, and return its id there."""
        folder = site_folder if self.batch == "." else posixpath.join(site_folder, self.batch)
        return self.target.backend.submit(self._templates, folder, self.target.site)

    @property
    def _common_blobs(self) -> dict[str, Blob]:
        return {AGENT: self.built.bundle.agent, CODE: self.built.bundle.code}
