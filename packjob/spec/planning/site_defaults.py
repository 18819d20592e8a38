"""Move planned units to another site, replacing the old site's defaults with the new site's."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from packjob.spec.parsing.document import Document
from packjob.spec.planning import backend_tables
from packjob.spec.planning.backend_tables import Tables
from packjob.spec.resources import Resources
from packjob.spec.site import Site
from packjob.spec.units import ProjectSettings, Role, Unit


def moved(units: Sequence[Unit], site: Site) -> list[Unit]:
    """Return the units with the site's defaults. Their hashes do not change."""
    site_env, cache = site.env, dict[tuple[str, Resources], dict[str, Any]]()

    def site_fields(own: ProjectSettings, requested: Resources) -> dict[str, Any]:
        """Return the fields that depend on the site. Units with equal requests share them."""
        if (key := (repr([own.queue, own.tables]), requested)) not in cache:
            requested = replace(requested, queue=own.queue or site.file.queue)
            written = Document("run.json", own.tables)
            options = backend_tables.merge(site, Tables.of(written), written, requested)
            cache[key] = {"options": options, "resources": requested}
        return cache[key]

    def move_role(role: Role, own: ProjectSettings) -> Role:
        return replace(role, **site_fields(own, role.resources), gpu_fit=None, gpu_types=[])

    return [
        replace(
            unit,
            **site_fields(unit.own, unit.resources),
            env=site_env | {name: unit.env[name] for name in unit.own.env if name in unit.env},
            roles=[move_role(role, unit.own) for role in unit.roles],
            gpu_fit=None,
            gpu_types=[],
        )
        for unit in units
    ]
