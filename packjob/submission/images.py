"""Lock and build the environment of each unit of a plan."""

from collections.abc import Callable

from packjob import platforms, progress
from packjob.backends.base import Capabilities
from packjob.build.image import build, checked
from packjob.build.lock import cuda, environment_spec, lockfile
from packjob.build.lock.environment_spec import EnvironmentSpec
from packjob.errors import PackjobError
from packjob.spec.plan import Plan, with_gpu_fit
from packjob.spec.project import Project
from packjob.store.cache import Cache
from packjob.submission import gpu_warnings
from packjob.submission.job import Job
from packjob.submission.target import Target

# Takes a spec and its platform, and returns the spec to use in its place.
Adapter = Callable[[EnvironmentSpec, str, Cache], EnvironmentSpec]


def build_all(
    project: Project, plan: Plan, target: Target, cache: Cache, adapt: Adapter | None = None
) -> tuple[Plan, list[Job]]:
    """The plan gains what the locks need of a GPU."""
    platform = _platform(plan, target.backend.capabilities)
    of_units = environment_spec.of_units(project, plan)
    specs = {spec.name: spec for spec in of_units}
    if adapt:
        specs = {name: adapt(spec, platform, cache) for name, spec in specs.items()}
    # A job on this machine shows a failed import at once, and costs no time in a queue.
    may_refuse = target.backend.capabilities.has_nodes
    locks = {}
    for name, spec in specs.items():
        locked = lockfile.ensure(spec, platform, cache)
        locked = checked.lock(spec, locked, cache, nix=plan.nix, may_refuse=may_refuse)
        locks[name] = lockfile.as_nix(locked, plan.nix)
    fits = {name: cuda.fit(locked) for name, locked in locks.items()}
    plan = with_gpu_fit(plan, target.site, platform, [fits[spec.name] for spec in of_units])
    images = {name: build.build(specs[name], locked, cache) for name, locked in locks.items()}
    pairs = list(zip(plan.units, (spec.name for spec in of_units), strict=True))
    requests = {(name, unit.max_gpu_role.resources) for unit, name in pairs}
    warnings = {gpu_warnings.on_gpus(request, locks[name], cache) for name, request in requests}
    for warning in filter(None, warnings):
        progress.say(warning)
    return plan, [Job(unit, locks[name], images[name]) for unit, name in pairs]


def find_all(project: Project, plan: Plan, target: Target, cache: Cache) -> tuple[Plan, list[Job]]:
    """Return what `build_all` would, or raise an error if it would have to lock or build."""
    platform = _platform(plan, target.backend.capabilities)
    of_units, found = environment_spec.of_units(project, plan), {}
    for name, spec in {spec.name: spec for spec in of_units}.items():
        locked = lockfile.as_nix(lockfile.current(spec, platform, cache), plan.nix)
        if not (image := build.cached(locked, cache)):
            raise PackjobError(f"the environment {name} is not built. Run `packjob build`.")
        found[name] = locked, image
    pairs = zip(plan.units, of_units, strict=True)
    return plan, [Job(unit, *found[spec.name]) for unit, spec in pairs]


def _platform(plan: Plan, capabilities: Capabilities) -> str:
    usual = platforms.DEFAULT if capabilities.has_nodes else platforms.of_processor()
    return plan.platform or usual
