"""What one command hands to a scheduler: a batch for each step and each version of the code."""

import posixpath
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from packjob import atomic
from packjob.agent.task import Terminal
from packjob.backends import dependencies
from packjob.runs.layout import RunLayout
from packjob.runs.record import Attempt
from packjob.runs.serialization import RecordWriter
from packjob.store.cache import Cache
from packjob.submission.batch import RenderedBatch
from packjob.submission.code_batches import by_code
from packjob.submission.job import Built, BuiltSteps, Placement
from packjob.submission.steps.needs import StepNeeds
from packjob.submission.target import Target

if TYPE_CHECKING:
    from packjob.submission.steps.reused_outputs import ReusedOutputs


class RunToSubmit(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def project(self) -> Path: ...

    @property
    def batch_count(self) -> int:
        """How many batches it has already."""

    def is_sweep(self, built: Built) -> bool:
        """Whether each unit has a folder of its own."""


class Submission:
    """Creating it renders the batches, and changes nothing on the site."""

    def __init__(
        self,
        run: RunToSubmit,
        target: Target,
        built: Built,
        cache: Cache,
        terminal_size: list[int] | None = None,
    ) -> None:
        self.target, self.built, self.cache = target, built, cache
        self.record_writer, self._run = RecordWriter(), run
        self.batches: list[RenderedBatch] = []
        self._reused_outputs: ReusedOutputs | None = None
        if built.steps:
            self._add_steps(built.steps)
        elif built.jobs:
            has_nodes = target.backend.capabilities.has_nodes
            terminal = Terminal(has_nodes, terminal_size) if built.plan.is_shell else None
            for index, own in enumerate(by_code(built, cache), run.batch_count):
                folder = RunLayout.batch(index) if run.is_sweep(built) else None
                self.batches.append(RenderedBatch(run.name, folder, target, own, cache, terminal))

    @property
    def rendered(self) -> dict[str, str]:
        """The scheduler's own files, by name."""
        return {
            posixpath.join(batch.folder if self.built.steps or n else "", name): text
            for n, batch in enumerate(self.batches)
            for name, text in batch.rendered.items()
        }

    def attempts(self) -> dict[str, Attempt]:
        numbered = enumerate(self.batches, self._run.batch_count)
        return {name: it for n, batch in numbered for name, it in batch.attempts(n).items()}

    def preflight(self) -> None:
        self.target.transport.check_setup()
        for batch in self.batches:
            self.target.backend.preflight(batch.templates, self.target.site)
        for batch in self.batches:
            batch.push_images()

    def write_files(self, run: Path) -> None:
        """Write the submitted files into the run's folder on this machine."""
        for batch in self.batches:
            batch.write_files(run)
        if self.built.steps and not self._run.batch_count:
            (run / RunLayout.submitted()).mkdir()
            with atomic.writing(run / RunLayout.CODE) as file:
                file.writelines(self.cache.read(self.built.bundle.code))
            (units := run / RunLayout.UNITS).mkdir()
            for name, origin in self.built.origins.items():
                (units / name).symlink_to(RunLayout.link_to_unit(origin.run, origin.unit))

    def upload(self, run: Path) -> str:
        """Send what the site lacks, and return the run's folder there."""
        (site_folder,) = {batch.upload(run) for batch in self.batches}
        if self._reused_outputs:
            self._reused_outputs.send(self.target.transport, run, site_folder, self.cache)
        return site_folder

    def folders(self, site_folder: str) -> list[str]:
        """Return each batch's folder on the site."""
        own = (batch.folder for batch in self.batches)
        return [site_folder if each == "." else posixpath.join(site_folder, each) for each in own]

    def submit(self, site_folder: str) -> Iterator[str]:
        """Hand the batches to the scheduler, and yield each one's id there."""
        backend, site, folders = self.target.backend, self.target.site, self.folders(site_folder)
        if self.built.steps:
            pairs = zip(folders, self.batches, strict=True)
            yield from backend.submit_steps({name: it.templates for name, it in pairs}, site)
        else:
            for folder, batch in zip(folders, self.batches, strict=True):
                yield backend.submit(batch.templates, folder, site)

    def _add_steps(self, steps: BuiltSteps) -> None:
        run, placed = self._run, dict(steps.placed)
        by_step = self.built.by_step().items()
        for step, own in ((step, it) for step, each in by_step for it in by_code(each, self.cache)):
            folder = dependencies.step_batch(run.batch_count + len(self.batches), step)
            needs = StepNeeds(step, steps, placed)
            batch = RenderedBatch(run.name, folder, self.target, own, self.cache, needs=needs)
            self.batches.append(batch)
            placed |= {name: Placement(folder, n) for name, n in batch.positions.items()}
        if self.built.reused and self.batches:
            from packjob.submission.steps.reused_outputs import ReusedOutputs

            self._reused_outputs = ReusedOutputs(run.project, self.built)
