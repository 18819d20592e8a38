"""Put a job together from the parts of two runs, and make the request that submits it."""

from collections.abc import Iterator, Set
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from packjob import records
from packjob.build.image.build import build
from packjob.build.lock import cuda, environment_spec
from packjob.build.lock.sources import Sources
from packjob.checks.bisect.code import Code
from packjob.checks.bisect.ends import COMMIT, RUN, Difference, End, UnresolvedError
from packjob.checks.bisect.packages import Packages
from packjob.checks.bisect.settings import Settings
from packjob.errors import InputError, SourceBuildError
from packjob.spec import plan as plans
from packjob.spec.plan import Plan
from packjob.spec.project import Project
from packjob.spec.site import Site
from packjob.store.cache import Cache
from packjob.submission.bundle import JobBundle
from packjob.submission.job import Built, Job
from packjob.submission.restore.images import unpacked_snapshot
from packjob.submission.restore.inputs import InputRestorer
from packjob.submission.restore.original import renamed
from packjob.submission.target import Target


@dataclass(frozen=True)
class Mixture:
    """Is the source of its own submission."""

    plan: Plan
    bundle: JobBundle
    sources: Sources
    ends: tuple[End, End]

    @property
    def key(self) -> str:
        """Return a hash of what the job gets. Equal mixtures need only one job."""
        unit, bundle, locked = self.plan.units[0], self.bundle, self.sources.locked
        job = [
            unit.command,
            unit.env,
            unit.resources,
            unit.repeat,
            repr([unit.roles, unit.options]),
        ]
        files = [bundle.code, bundle.inputs, self.plan.urls, self.plan.mounts]
        return records.fingerprint([job, files, locked])[:12]

    def plan_of(self, run: str, site: Site) -> Plan:
        plan = renamed(renamed(self.plan, RUN, run), COMMIT, self.bundle.git_commit or "")
        locked = self.sources.locked
        return plans.with_gpu_fit(plan, site, locked.platform, [cuda.fit(locked)])

    def build(self, plan: Plan, target: Target, cache: Cache) -> Built:
        for end in self.ends:
            restorer = InputRestorer(end.run.project, end.original.runs, cache, target)
            for lost in end.original.restore_inputs(restorer).values():
                raise InputError(f"{lost}. Restore it, since bisect has to repeat that run.")
        locked = self.sources.locked
        try:
            image = build(self.sources.spec, locked, cache)
        except SourceBuildError as error:
            raise UnresolvedError(f"{error.package} does not build") from None
        return Built(plan, self.bundle, [Job(plan.units[0], locked, image)])


@dataclass(frozen=True)
class Mixer:
    code: Code
    packages: Packages
    settings: Settings
    ends: tuple[End, End]

    @property
    def differences(self) -> list[Difference]:
        """New code tends to need new packages, and new settings new code, so this is the order."""
        code = self.code
        return [*self.packages.differences, *code.commits, *code.files, *self.settings.differences]

    def mixture(self, applied: Set[Difference]) -> Mixture:
        """Return the good run with some of the differences. Raise UnresolvedError if none fits."""
        bundle = replace(self.code.mixed(applied), inputs=self.settings.inputs(applied))
        return Mixture(self.settings.plan(applied), bundle, self.packages.mixed(applied), self.ends)


@contextmanager
def mixing(project: Path, good: End, bad: End, cache: Cache) -> Iterator[Mixer]:
    if good.locked.platform != bad.locked.platform:
        raise InputError(
            f"the runs are for {good.locked.platform} and {bad.locked.platform}, which cannot be "
            "mixed. Submit the bad run's code on the good run's platform."
        )
    with ExitStack() as stack:
        packages = Packages(*(_sources(end, cache, stack) for end in (good, bad)))
        yield Mixer(Code(project, good, bad, cache), packages, Settings(good, bad), (good, bad))


def _sources(end: End, cache: Cache, stack: ExitStack) -> Sources:
    """A run's own dependency files name its indexes, unless its snapshot lacks those files."""
    if (origin := end.record.origin) and origin.file:
        raise InputError(
            f"run {end.record.run} came from {origin.file}, and bisect builds only your own locks. "
            "Unpack the export's code, read it, and submit it as a project."
        )
    snapshot = stack.enter_context(unpacked_snapshot(cache.path(end.original.code.sha256), cache))
    try:
        (spec,) = environment_spec.of_units(Project.load(snapshot), end.plan)
    except InputError:
        (spec,) = environment_spec.of_units(Project.load(end.run.project), end.plan)
    return Sources(spec, end.locked, cache)
