"""Units with their locks and images, and which of them a scheduler cannot tell apart."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from packjob import platforms, progress
from packjob.build.image.build import build
from packjob.build.lock import cuda, environment_spec, lockfile
from packjob.pins import Environment
from packjob.spec.plan import Plan, with_gpu_fit
from packjob.spec.project import Project
from packjob.spec.units import Unit
from packjob.store.cache import Blob, Cache
from packjob.store.oci import Image
from packjob.submit import gpu_warnings
from packjob.submit.target import Target


@dataclass(slots=True)
class Load:
    """A unit, with all that is particular to it."""

    unit: Unit
    locked: Environment
    image: Image
    attempt: int = 1
    inputs: dict[str, Blob] = field(default_factory=dict)


def built(project: Project, plan: Plan, target: Target, cache: Cache) -> tuple[Plan, list[Load]]:
    """With the plan as the locks fit it to the site."""
    usual = platforms.DEFAULT if target.backend.capabilities.has_nodes else platforms.of_processor()
    platform = plan.platform or usual
    each = environment_spec.of_units(project, plan)
    asked = {one.name: one for one in each}
    locks = {
        name: lockfile.as_nix(lockfile.ensure(one, platform, cache), plan.nix)
        for name, one in asked.items()
    }
    fits = {name: cuda.fit(locked) for name, locked in locks.items()}
    plan = with_gpu_fit(plan, target.site, platform, [fits[one.name] for one in each])
    images = {name: build(asked[name], locked, cache) for name, locked in locks.items()}
    pairs = list(zip(plan.units, (one.name for one in each), strict=True))
    requests = {(name, unit.max_gpu_role.resources) for unit, name in pairs}
    for warning in {
        gpu_warnings.on_gpus(request, locks[name], cache) for name, request in requests
    }:
        if warning:
            progress.say(warning)
    return plan, [Load(unit, locks[name], images[name]) for unit, name in pairs]


def in_parts(loads: Sequence[Load], most: int) -> Iterator[list[Load]]:
    """The units of a part, which are `most` at most, differ in nothing that a scheduler sees."""
    kinds, text_of = defaultdict(list), _texts()
    for load in loads:
        unit = load.unit
        asks = tuple(
            (text_of(each.resources), text_of(each.options), each.gpu_fit)
            for each in unit.requesters
        )
        rest = (
            *map(text_of, (unit.resources, unit.options)),
            unit.repeat,
            *unit.replicas,
            load.attempt,
            *load.inputs.items(),
        )
        kinds[load.image.digest, asks, rest].append(load)
    for alike in kinds.values():
        yield from (alike[start : start + most] for start in range(0, len(alike), most))


def _texts() -> Callable[[object], str]:
    """Gives a `repr` that is quick for objects which many units share, and that outlive it."""
    known: dict[int, str] = {}
    return lambda value: known.get(id(value)) or known.setdefault(id(value), repr(value))
