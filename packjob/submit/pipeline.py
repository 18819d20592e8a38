"""From a plan to a run: build, pack, render, and only then act."""

import functools
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

from packjob import __version__, progress
from packjob.agent.task import Terminal
from packjob.backends.base import RefusedError
from packjob.runs import folder
from packjob.runs.gc import needs
from packjob.runs.record import Batch, Origin, RunRecord, Skipped, UnitRecord
from packjob.runs.run import Run
from packjob.spec.plan import Plan
from packjob.spec.project import Project
from packjob.spec.site import Site
from packjob.store.cache import Cache
from packjob.submit import run_inputs, secrets
from packjob.submit.batch import Dispatch
from packjob.submit.bundle import JobBundle
from packjob.submit.jobs import Load, built
from packjob.submit.skip_done import matching
from packjob.submit.skip_done.staleness import Judge
from packjob.submit.target import Target


@dataclass(frozen=True)
class Identity:
    folder: Path  # the project's
    project: str
    run: str | None = None  # None: it gets a new name
    origin: Origin | None = None


class Submission:
    """Making one leaves no run and sends nothing."""

    def __init__(
        self,
        identity: Identity,
        target: Target,
        plan: Plan,
        cargo: JobBundle,
        loads: list[Load],
        cache: Cache,
    ) -> None:
        self._identity, self.target, self._cache = identity, target, cache
        self._plan, self._cargo, self._loads = plan, cargo, loads
        # Held until the run is on record, so that `packjob gc` takes nothing from under it.
        self._hold = ExitStack()
        self._hold.enter_context(cache.in_use())
        self._hashes = matching.hashes(plan, loads, cargo, cache)
        self._skipped: list[Skipped] = []
        self._created = datetime.now(UTC)
        self.name = identity.run or folder.new_name(self._created)

    @classmethod
    def of(
        cls,
        project: Project,
        site: Site,
        plan: Plan,
        cache: Cache,
        scheduler_name: str | None = None,
        runtime_name: str | None = None,
        earlier: str | None = None,
        takes_unfinished: bool = False,
        is_dry_run: bool = False,
    ) -> Self:
        """Builds the images. `earlier` names the run from whose checkpoint it starts."""
        secrets.values(plan)  # a missing one is told before the build
        target = Target.validated(plan, site, project.name, scheduler_name, runtime_name)
        with cache.in_use():
            borrower = run_inputs.Borrower(target, cache, takes_unfinished, is_dry_run)
            borrowed = borrower.inputs(project.folder, plan)
            cargo = JobBundle.pack(project, plan, cache).adding(borrowed)
            cargo.check_places(plan, cache)
            starts = {}
            if earlier:
                lender = Run(folder.find(project.folder, earlier))
                starts = borrower.starting_points(lender, plan)

            plan, loads = built(project, plan, target, cache)
            cargo = cargo.with_libraries(project, plan, [load.locked for load in loads], cache)
            for load in loads if starts else ():
                load.inputs = starts.get(load.unit.name, {})
            identity = Identity(project.folder, project.name, project.run)
            return cls(identity, target, plan, cargo, loads, cache)

    def skip_done(self, assume_unchanged: bool, is_dry_run: bool) -> bool:
        """Leave out what earlier runs have done. Tells whether anything is left."""
        code = self._cache.path(self._cargo.code.sha256)
        judge = Judge(self._plan, self.target, assume_unchanged, is_dry_run)
        self._skipped = matching.done(self._identity.folder, self._loads, self._hashes, code, judge)
        progress.say(
            f"Done already: {len(self._skipped)} of {progress.counted(len(self._loads), 'unit')}"
        )
        names = {each.name for each in self._skipped}
        left = [n for n, load in enumerate(self._loads) if load.unit.name not in names]
        self._loads, self._hashes = [self._loads[n] for n in left], [self._hashes[n] for n in left]
        self._plan = replace(self._plan, units=[load.unit for load in self._loads])
        return bool(left)

    @functools.cached_property
    def dispatch(self) -> Dispatch:
        batch = "." if len(self._loads) > 1 else None
        return Dispatch(
            self.name, batch, self.target, self._plan, self._cargo, self._loads, self._cache
        )

    def submit(self, terminal: Terminal | None = None) -> Path:
        """The run is on record before anything is sent, so no job exists that no run knows of."""
        with self._recorded(terminal) as (path, receipt):
            with folder.removed_on(BaseException, path):
                there = self.dispatch.ship(path)
                if self.target.transport.login:
                    folder.write_record(path, receipt := replace(receipt, folder=there))
            # Only a refusal makes it certain that there is no job. Else the run stays.
            with folder.removed_on(
                RefusedError, path, lambda: self.target.transport.discard(there)
            ):
                job_id = self.dispatch.hand_over(there)
            folder.write_record(path, replace(receipt, batches=[Batch(job_id=job_id)]))
        return path

    def run_here(
        self,
        echo: bool = True,
        terminal: Terminal | None = None,
        around: Callable[[], AbstractContextManager[None]] = nullcontext,
    ) -> Run:
        """Run the units to their end in this process, without waiting for free CPUs."""
        with self._recorded(terminal) as (path, receipt), folder.removed_on(BaseException, path):
            self.dispatch.ship(path)
            job = self.target.backend.claim_foreground(str(path))
            folder.write_record(path, replace(receipt, batches=[Batch(job_id=job.job_id)]))
        with around():
            path = Path(job.run(echo, terminal is None))
        return Run(path)

    @contextmanager
    def _recorded(self, terminal: Terminal | None) -> Iterator[tuple[Path, RunRecord]]:
        self.dispatch.deliver_images()
        receipt = self._receipt()

        def fill(draft: Path) -> None:
            self.dispatch.fill(draft, terminal)
            folder.write_record(draft, receipt)

        with folder.made(self._identity.folder, self.name, fill) as path:
            needs.register(path, receipt, self._cache)
            self._hold.close()
            yield path, receipt

    def _receipt(self) -> RunRecord:
        target, attempts = self.target, self.dispatch.attempts(0, is_planned=True)
        locks = {id(load.locked): load.locked for load in self._loads}
        places = {key: place for place, key in enumerate(locks)}
        return RunRecord(
            run=self.name,
            created=self._created.isoformat(timespec="seconds"),
            packjob=__version__,
            site=target.site.name,
            login=target.stored_login,
            scheduler=target.scheduler,
            runtime=target.runtime,
            git_commit=self._cargo.git_commit,
            git_dirty=self._cargo.git_dirty,
            snapshot=self._cargo.code.sha256,
            inputs=self._cargo.inputs,
            units=[
                UnitRecord(
                    name := load.unit.name,
                    load.image.digest,
                    load.image.config.digest,
                    [attempts[name]],
                    places[id(load.locked)],
                    key,
                )
                for load, key in zip(self._loads, self._hashes, strict=True)
            ],
            plan=self._plan,
            locks=list(locks.values()),
            project=self._identity.project,
            batches=[Batch()],
            skipped=self._skipped,
            origin=self._identity.origin,
        )
