"""Expand a sweep into distinct units, each with a name and a hash."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from packjob.errors import InputError
from packjob.spec.planning.unit_template import UnitTemplate
from packjob.spec.sweeps import names
from packjob.spec.sweeps.sweep import Row
from packjob.spec.tables import environments
from packjob.spec.tables.environments import Variant
from packjob.spec.templating.variables import Point, Scope, UnsetError
from packjob.spec.units import Unit, fingerprint


@dataclass(frozen=True)
class _Draft:
    """Holds a unit with placeholders for the values that change between runs, such as its name."""

    row: Row
    point: Point
    template: UnitTemplate
    variant: Variant
    unit: Unit
    uses_placeholders: bool

    @property
    def pairs(self) -> names.Pairs:
        return tuple([(name, self.unit.vars[name]) for name in self.point])


@contextmanager
def _gc_paused() -> Iterator[None]:
    """Pause garbage collection, which would free nothing here and take a third of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_gc_paused()
def units(template: UnitTemplate, job_name: str) -> tuple[list[Unit], dict[str, Variant]]:
    """Return the units and their environments."""
    drafts, variants = _distinct(template), dict[str, Variant]()
    labels = [job_name]
    if template.project.sweep.is_set:
        labels = names.of_units([(draft.row.index, draft.pairs) for draft in drafts.values()])
    found = []
    for (digest, draft), name in zip(drafts.items(), labels, strict=True):
        environments.add_variant(variants, draft.variant, draft.template.environment.place)
        unit = _final(draft, name) if draft.uses_placeholders else draft.unit
        found.append(replace(unit, name=name, hash=digest))
    return found, variants


def _distinct(template: UnitTemplate) -> dict[str, _Draft]:
    """Return the drafts by hash. Refuse duplicates unless the command line caused them."""
    sweep, namespace = template.project.sweep, template.project.namespace
    has_flags = bool(template.has_flags or sweep.given or namespace.given)
    drafts: dict[str, _Draft] = {}
    templates: dict[int, UnitTemplate] = {}
    for row, point in sweep.points(namespace):
        if row.index not in templates:
            templates[row.index] = template.for_row(row)
        draft = _draft(row, point, templates[row.index])
        first = drafts.setdefault(fingerprint(draft.unit, draft.variant.keys), draft)
        if first is not draft and (not has_flags or _is_written_twice(first, draft)):
            raise _duplicate_error(first, draft)
    return drafts


def _draft(row: Row, point: Point, template: UnitTemplate) -> _Draft:
    scope = Scope(template.project.namespace, point)
    try:
        variant = template.environment.variant(point)
        unit = template.unit("", scope, variant)
    except UnsetError:
        raise
    except InputError as error:
        values = ", ".join(f"{name}={v}" for name, v in point.items() if isinstance(v, str))
        raise InputError(f"{error} (with {values})" if values else str(error)) from None
    return _Draft(row, point, template, variant, unit, scope.uses_placeholders)


def _final(draft: _Draft, name: str) -> Unit:
    namespace = draft.template.project.namespace
    scope = Scope(namespace, draft.point, {**namespace.built_in, "unit": lambda: name})
    return draft.template.unit(name, scope, draft.variant)


def _is_written_twice(first: _Draft, second: _Draft) -> bool:
    """Return whether the two units would be equal without the command line's flags."""
    project = first.template.project
    replaced = {*project.sweep.given, *project.namespace.given}
    return (first.point, first.row.overrides) == (second.point, second.row.overrides) and all(
        first.row.lists.get(name) == second.row.lists.get(name) for name in replaced
    )


def _duplicate_error(first: _Draft, second: _Draft) -> InputError:
    document, row = first.template.project.document, second.row
    unit = f"the unit {names.label(second.pairs)}" if second.pairs else "its unit"
    if first.row is row:
        place, cause = document.place(*row.keys), f"it has {unit} twice"
        for name, values in row.lists.items():
            place = document.place(*row.keys, name) if len(set(values)) < len(values) else place
    else:
        place = document.place(*row.keys)
        line = document.lines.get(first.row.keys)
        other = f"on line {line}" if line else "in an earlier row"
        cause = f"{unit} is the same as one {other}"
    return InputError(f"{place}: {cause}. Remove one; `repeat:` runs a unit several times.")
