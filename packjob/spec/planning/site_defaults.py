"""Planned units moved to another site: what the old one gave them gives way to the new one's."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from packjob.spec.parsing.document import Document
from packjob.spec.planning import scheduling
from packjob.spec.planning.scheduling import Tables
from packjob.spec.resources import Resources
from packjob.spec.site import Site
from packjob.spec.units import ProjectSettings, Role, Unit


def moved(units: Sequence[Unit], site: Site) -> list[Unit]:
    """Their hashes stay."""
    lent, known = site.env, dict[tuple[str, Resources], dict[str, Any]]()

    def settled(own: ProjectSettings, asked: Resources) -> dict[str, Any]:
        """The fields in which a site has a say, shared by the units that ask for the same."""
        if (key := (repr([own.queue, own.tables]), asked)) not in known:
            asked = replace(asked, queue=own.queue or site.file.queue)
            written = Document("the run's receipt", own.tables)
            options = scheduling.merge(site, Tables.of(written), written, asked)
            known[key] = {"options": options, "resources": asked}
        return known[key]

    def move_role(role: Role, own: ProjectSettings) -> Role:
        return replace(role, **settled(own, role.resources), gpu_fit=None, gpu_types=[])

    return [
        replace(
            unit,
            **settled(unit.own, unit.resources),
            env=lent | {name: unit.env[name] for name in unit.own.env if name in unit.env},
            roles=[move_role(role, unit.own) for role in unit.roles],
            gpu_fit=None,
            gpu_types=[],
        )
        for unit in units
    ]
