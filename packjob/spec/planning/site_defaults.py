"""Give planned units a site's settings, in place of those that another site gave them."""

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from packjob.errors import InputError
from packjob.spec import resources
from packjob.spec.parsing.document import Document
from packjob.spec.planning import backend_tables, time_limits
from packjob.spec.planning.backend_tables import Tables
from packjob.spec.planning.fitting import Part
from packjob.spec.resources import Request, Resources
from packjob.spec.site import Site
from packjob.spec.tables import roles
from packjob.spec.tables.sites import SiteOverrides
from packjob.spec.units import ALL_CPUS_VARIABLE, Unit


def moved(
    units: Sequence[Unit], site: Site, overrides: SiteOverrides, can_resume: bool
) -> list[Unit]:
    """Return the units as they run on the site. Their hashes do not change."""
    return list(map(_Mover(site, overrides, can_resume).unit, units))


class _Mover:
    """Units with equal requests share their resources and options."""

    def __init__(self, site: Site, overrides: SiteOverrides, can_resume: bool) -> None:
        self._site, self._overrides, self._can_resume = site, overrides, can_resume
        self._site_env, self._tables = site.env, overrides.backend_tables
        self._on_site = functools.cache(self._resources)
        self._options: dict[tuple[str, Resources], dict[str, object]] = {}
        self._env = dict(overrides.env)
        if overrides.resources.exclusive and not overrides.resources.cpus:
            self._env[ALL_CPUS_VARIABLE] = "1"

    def unit(self, unit: Unit) -> Unit:
        own = unit.own
        asked = own.resources or [part.resources for part in unit.with_roles]
        queue = own.queue or self._site.file.queue
        asked = [replace(it, queue=queue) if it.queue == asked[0].queue else it for it in asked]
        given = [self._on_site(each, tuple(own.flags)) for each in asked]
        if unit.roles and (key := roles.multi_task_key(given[0])):
            raise InputError(f"sites: resources.{key}: {roles.ONE_TASK_PER_REPLICA}")
        first, *others = (
            {"resources": each, "options": self._merged(own.tables, each), "gpu_fit": None}
            for each in given
        )
        env = {name: unit.env[name] for name in own.env if name in unit.env} | own.replaced_env
        changed = {name: text for name, text in self._env.items() if f"${name}" not in own.flags}
        return _with(
            unit,
            first,
            env=self._site_env | env | changed,
            roles=[_with(role, fields) for role, fields in zip(unit.roles, others, strict=True)],
            own=replace(
                own,
                resources=[] if given == asked else asked,
                replaced_env={name: env[name] for name in changed if name in env},
            ),
        )

    def _resources(self, asked: Resources, flags: tuple[str, ...]) -> Resources:
        kept = {key: value for key, value in self._overrides.resources if key not in flags}
        changed = resources.merge(Request.model_construct(**kept), base=asked)
        return time_limits.applied(changed, self._site, self._can_resume)

    def _merged(self, tables: dict[str, object], asked: Resources) -> dict[str, object]:
        if (key := (repr(tables), asked)) not in self._options:
            written = Document("run.json", _overlaid(tables, self._tables))
            options = backend_tables.merge(self._site, Tables.of(written), written, asked)
            self._options[key] = options
        return self._options[key]


def _with(part: Part, fields: dict[str, Any], **more: Any) -> Part:
    return replace(part, **fields, **more, gpu_types=[])


def _overlaid(lower: object, upper: object) -> object:
    if not (isinstance(lower, dict) and isinstance(upper, dict)):
        return upper
    return lower | {key: _overlaid(lower.get(key), value) for key, value in upper.items()}
