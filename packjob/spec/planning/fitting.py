"""Update planned units with the GPU requirements of their lock, or with a retry's resources."""

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypeVar

from packjob.agent.gpus import Fit
from packjob.errors import InputError
from packjob.spec import resources
from packjob.spec.backend_config import BackendOptions
from packjob.spec.resources import Request, Resources
from packjob.spec.site import Site
from packjob.spec.tables import gpus, roles
from packjob.spec.units import Role, Unit

Part = TypeVar("Part", Unit, Role)

_KEYS = frozenset(Request.model_fields)


def fitted(units: Sequence[Unit], site: Site, fits: Sequence[Fit | None]) -> list[Unit]:
    @functools.cache
    def choice(requested: Resources, fit: Fit | None) -> tuple[Fit | None, list[str]]:
        effective = gpus.effective_fit(requested, fit)
        return effective, gpus.pick(
            site.file.gpu_types, requested, effective, site.document.place("gpu_types")
        )

    def fit_part(part: Part, fit: Fit | None) -> Part:
        effective, types = choice(part.resources, fit)
        is_same = (effective, types) == (part.gpu_fit, part.gpu_types)
        return part if is_same else replace(part, gpu_fit=effective, gpu_types=types)

    def fit_unit(unit: Unit, fit: Fit | None) -> Unit:
        if unit.roles:  # only the roles run, so the unit's request need not match a GPU
            return replace(unit, roles=[fit_part(role, fit) for role in unit.roles])
        return fit_part(unit, fit)

    return [fit_unit(unit, fit) for unit, fit in zip(units, fits, strict=True)]


def resized(unit: Unit, changes: Request) -> Unit:
    """Return the unit with new resources and recomputed options. Its hash does not change."""
    given = tuple((key, getattr(changes, key)) for key in changes.model_fields_set & _KEYS)
    changed = _resized(unit, given)
    if keys := [key for key, value in given if value is not None]:
        own = replace(
            unit.own,
            queue=changes.queue or unit.own.queue,
            flags=sorted({*unit.own.flags, *keys}),
            resources=[_merged(each, given) for each in unit.own.resources],
        )
        changed = replace(changed, own=own)
    if not unit.roles:
        return changed
    if key := roles.multi_task_key(changed.resources):
        raise InputError(f"--{key.replace('_', '-')}: {roles.ONE_TASK_PER_REPLICA}")
    return replace(changed, roles=[_resized(role, given) for role in unit.roles])


def _resized(part: Part, given: tuple[tuple[str, object], ...]) -> Part:
    requested = _merged(part.resources, given)
    options = {
        name: each.resized(requested) if isinstance(each, BackendOptions) else each
        for name, each in part.options.items()
    }
    return replace(part, resources=requested, options=options)


@functools.lru_cache(maxsize=4096)
def _merged(base: Resources, given: tuple[tuple[str, Any], ...]) -> Resources:
    return resources.merge(Request.model_construct(**dict(given)), base=base)
