"""From a sweep's points to units that are distinct, named and hashed."""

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
    """A unit with stand-ins for what changes between runs, its own name included."""

    row: Row
    point: Point
    mould: UnitTemplate
    variant: Variant
    unit: Unit
    is_provisional: bool

    @property
    def pairs(self) -> names.Pairs:
        return tuple([(name, self.unit.vars[name]) for name in self.point])


@contextmanager
def _without_collection() -> Iterator[None]:
    """All that is made here is kept, so looking for garbage would take a third of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_without_collection()
def units(mould: UnitTemplate, job_name: str) -> tuple[list[Unit], dict[str, Variant]]:
    """With their environments."""
    drafts, variants = _distinct(mould), dict[str, Variant]()
    labels = [job_name]
    if mould.project.sweep.is_set:
        labels = names.of_units([(draft.row.index, draft.pairs) for draft in drafts.values()])
    found = []
    for (digest, draft), name in zip(drafts.items(), labels, strict=True):
        environments.add_variant(variants, draft.variant, draft.mould.environment.place)
        unit = _final(draft, name) if draft.is_provisional else draft.unit
        found.append(replace(unit, name=name, hash=digest))
    return found, variants


def _distinct(mould: UnitTemplate) -> dict[str, _Draft]:
    """By hash."""
    sweep, vocabulary = mould.project.sweep, mould.project.vocabulary
    has_flags = bool(mould.has_flags or sweep.given or vocabulary.given)
    drafts: dict[str, _Draft] = {}
    moulds: dict[int, UnitTemplate] = {}
    for row, point in sweep.points(vocabulary):
        if row.index not in moulds:
            moulds[row.index] = mould.under(row)
        draft = _draft(row, point, moulds[row.index])
        first = drafts.setdefault(fingerprint(draft.unit, draft.variant.keys), draft)
        if first is not draft and (not has_flags or _is_written_twice(first, draft)):
            raise _twins(first, draft)
    return drafts


def _draft(row: Row, point: Point, mould: UnitTemplate) -> _Draft:
    scope = Scope(mould.project.vocabulary, point)
    try:
        variant = mould.environment.variant(point)
        unit = mould.unit("", scope, variant)
    except UnsetError:
        raise
    except InputError as error:
        values = ", ".join(f"{name}={v}" for name, v in point.items() if isinstance(v, str))
        raise InputError(f"{error} (with {values})" if values else str(error)) from None
    return _Draft(row, point, mould, variant, unit, scope.is_provisional)


def _final(draft: _Draft, name: str) -> Unit:
    vocabulary = draft.mould.project.vocabulary
    scope = Scope(vocabulary, draft.point, {**vocabulary.built_in, "unit": lambda: name})
    return draft.mould.unit(name, scope, draft.variant)


def _is_written_twice(first: _Draft, second: _Draft) -> bool:
    """Whether the two would be equal without the command line."""
    project = first.mould.project
    replaced = {*project.sweep.given, *project.vocabulary.given}
    return (first.point, first.row.overrides) == (second.point, second.row.overrides) and all(
        first.row.lists.get(name) == second.row.lists.get(name) for name in replaced
    )


def _twins(first: _Draft, second: _Draft) -> InputError:
    document, row = first.mould.project.document, second.row
    unit = f"the unit {names.label(second.pairs)}" if second.pairs else "its unit"
    if first.row is row:
        place, cause = document.place(*row.keys), f"it has {unit} twice"
        for name, values in row.lists.items():
            place = document.place(*row.keys, name) if len(set(values)) < len(values) else place
    else:
        place = document.place(*row.keys)
        cause = f"{unit} is the same as one on line {document.lines[first.row.keys]}"
    return InputError(f"{place}: {cause}. Remove one; `repeat:` runs a unit several times.")
