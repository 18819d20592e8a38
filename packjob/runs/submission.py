"""From a plan to a run: build, pack, render, and only then act."""

import os
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from packjob import __version__, platforms, progress
from packjob.image.build import build
from packjob.lock import cuda, lockfile, wishes
from packjob.node.protocol import Terminal
from packjob.runs import advice, folder, loans, secrets
from packjob.runs.cargo import Cargo
from packjob.runs.dispatch import Dispatch, Target
from packjob.runs.receipt import Attempt, Receipt, UnitRecord
from packjob.runs.run import Run
from packjob.runtimes import machine
from packjob.schedulers.local import presence, worker
from packjob.schedulers.local.order import Order
from packjob.schedulers.scheduler import RefusedError
from packjob.spec.plan import Plan, fitted
from packjob.spec.project import Project
from packjob.spec.site import Site
from packjob.store.cache import Cache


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
        earlier: str | None = None,
    ) -> None:
        """`earlier` names the run from whose checkpoint it starts."""
        self._project, self._cache = project, cache
        secrets.values(plan)  # a missing one is told before the build
        self.target = target = Target.accepting(
            plan, site, project.name, scheduler_name, runtime_name
        )

        # Held until the run is on record, so that `packjob gc` takes nothing from under it.
        self._hold = ExitStack()
        self._hold.enter_context(cache.in_use())
        borrowed = loans.inputs(project.folder, plan, target, cache)
        self._cargo = Cargo.pack(project, plan, cache).adding(borrowed)
        if earlier:
            lender = Run(folder.find(project.folder, earlier))
            self._cargo = self._cargo.adding(loans.starting_point(lender, plan, target, cache))

        usual = platforms.DEFAULT if target.scheduler.has_nodes else platforms.of_processor()
        asked = wishes.of_units(project, plan)[0]
        locked = lockfile.ensure(asked, plan.platform or usual, cache)
        self._locked = lockfile.as_nix(locked, plan.nix)
        self._plan = fitted(plan, site, self._locked.platform, [cuda.fit(self._locked)])
        self._image = build(asked, self._locked, cache)
        if warning := advice.on_gpus(plan.units[0].resources, self._locked, cache):
            progress.say(warning)
        self._created = datetime.now(UTC)
        self.name = project.run or folder.new_name(self._created)
        built = (self._locked, self._image)
        self._dispatch = Dispatch(self.name, 1, target, self._plan, self._cargo, built, cache)
        self.rendered = self._dispatch.rendered

    def submit(self, terminal: Terminal | None = None) -> Run:
        """The run is on record before anything is sent, so no job exists that no run knows of."""
        with self._recorded(terminal) as path:
            with folder.removed_on(BaseException, path):
                there = self._dispatch.ship(path)
                attempt = replace(
                    self._dispatch.attempt, folder=there if self.target.login else None
                )
                folder.write_receipt(path, self._receipt(attempt))
            # Only a refusal makes it certain that there is no job. Else the run stays.
            with folder.removed_on(RefusedError, path, lambda: self.target.host.discard(there)):
                job_id = self._dispatch.hand_over(there)
            folder.write_receipt(path, self._receipt(replace(attempt, job_id=job_id)))
        return Run(path)

    def run_here(
        self,
        echo: bool = True,
        terminal: Terminal | None = None,
        around: Callable[[], AbstractContextManager[None]] = nullcontext,
    ) -> Run:
        """Run the job to its end in this process, without waiting for free CPUs."""
        with self._recorded(terminal) as path, folder.removed_on(BaseException, path):
            self._dispatch.ship(path)
            claimed = presence.claim(path)
            presence.announce(path)
            attempt = replace(self._dispatch.attempt, job_id=str(os.getpid()))
            folder.write_receipt(path, self._receipt(attempt))
        with claimed, around():
            order = Order.load(path)
            gpus = machine.gpus(order.gpus, order.gpu_fit)[: order.gpus]
            worker.execute(path, order, self._cache, gpus, echo, log=terminal is None)
        return Run(path)

    @contextmanager
    def _recorded(self, terminal: Terminal | None) -> Iterator[Path]:
        self._dispatch.deliver_image()

        def fill(draft: Path) -> None:
            self._dispatch.fill(draft, terminal)
            folder.write_receipt(draft, self._receipt(self._dispatch.attempt))

        with folder.made(self._project.folder, self.name, fill) as path:
            self._cache.enrol("runs", path)
            self._hold.close()
            yield path

    def _receipt(self, attempt: Attempt) -> Receipt:
        image, target = self._image, self.target
        return Receipt(
            run=self.name,
            created=self._created.isoformat(timespec="seconds"),
            packjob=__version__,
            site=target.site.name,
            login=target.login,
            scheduler=target.kind,
            runtime=target.runtime,
            git_commit=self._cargo.git_commit,
            snapshot=self._cargo.code.sha256,
            inputs={path: blob.sha256 for path, blob in self._cargo.inputs.items()},
            units=[
                UnitRecord(self._plan.units[0].name, image.digest, image.config.digest, [attempt])
            ],
            plan=self._plan,
            locks=[self._locked],
            project=self._project.name,
        )
