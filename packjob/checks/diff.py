"""List what changed between two runs, locks or images."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

from packjob import progress
from packjob.build.image import code
from packjob.checks import files
from packjob.checks.subjects import Part, Subject
from packjob.store.cache import Cache

_BY_HASH = ("code", "inputs", "outputs")
_MEMBERS = ("environments", "units")


@dataclass(frozen=True)
class Change:
    section: str
    name: str
    before: str | None
    after: str | None
    within: str | None = None  # the unit or environment, unless all of them changed alike

    def __str__(self) -> str:
        name = f"[{self.within}] {self.name}" if self.within else self.name
        if self.section == "files":
            return f"~ {name}: {self.after}"
        sign = "+" if self.before is None else "-" if self.after is None else "~"
        if self.section in _BY_HASH + _MEMBERS:
            return f"{sign} {name}"
        values = [value for value in (self.before, self.after) if value is not None]
        return f"{sign} {name}: {' -> '.join(values)}"


@dataclass(frozen=True)
class Comparison:
    changes: list[Change]
    compared: list[str]  # the sections that both sides have
    not_compared: list[str]


def compare(first: Subject, second: Subject, cache: Cache) -> Comparison:
    shared = [section for section in first.sections if section in second.sections]
    groups = ((first.environments, second.environments), (first.units, second.units))
    changes: list[Change] = []
    for section, (before, after) in zip(_MEMBERS, groups, strict=True):
        # A lock may well hold environments that a run did not use.
        if first.kind == second.kind and max(len(before), len(after)) > 1:
            changes += [Change(section, name, name, None) for name in before if name not in after]
            changes += [Change(section, name, None, name) for name in after if name not in before]
        is_by_unit = first.kind == second.kind and (first.has_mixed_code or second.has_mixed_code)
        if is_by_unit and section == "environments":
            changes += _among(first.of_units, second.of_units, cache)
        elif before and after:
            changes += _among(before, after, cache)
    sides = first.units, second.units
    if all(sides) and max(map(len, sides)) > 1 and first.units.keys().isdisjoint(second.units):
        names = " with ".join(next(iter(side)) for side in sides)
        progress.say(f"No two units have the same name, so this compares only {names}.")
    order = [*_MEMBERS, *shared, "files"]
    changes.sort(key=lambda change: order.index(change.section))
    return Comparison(changes, shared, sorted({*first.sections} ^ {*second.sections}))


def _among(before: dict[str, Part], after: dict[str, Part], cache: Cache) -> Iterator[Change]:
    """Compare the parts that have the same name, or the first of each side if no names match."""
    pairs = {name: (part, after[name]) for name, part in before.items() if name in after}
    pairs = pairs or {"": (next(iter(before.values())), next(iter(after.values())))}
    found, known = defaultdict(list), dict[tuple[int, int], list[Change]]()
    for name, (old, new) in pairs.items():
        if (key := (id(old), id(new))) not in known:  # many units share an environment
            known[key] = between(old, new, cache)
        for change in known[key]:
            found[change].append(name)
    for change, names in found.items():
        is_general = len(names) >= len(pairs)
        yield from [change] if is_general else (replace(change, within=name) for name in names)


def between(first: Part, second: Part, cache: Cache) -> list[Change]:
    shared = [section for section in first.sections if section in second.sections]
    changes = []
    for section in shared:
        before, after = first.sections[section], second.sections[section]
        for name in sorted(before.keys() | after.keys()):
            if before.get(name) != after.get(name):
                changes.append(change_of(section, name, before.get(name), after.get(name)))
    # Where no pin explains why two images differ, their files may.
    is_explained = any(c.section in ("packages", "closure", "environment") for c in changes)
    if first.image and second.image and not is_explained:
        found = files.between_images((first.image, cache), (second.image, cache))
        changes += [
            Change("files", ": ".join(filter(None, [each.package, each.file])), None, each.detail)
            for each in found
            if each.package != code.TITLE or "code" not in shared
        ]
    return changes


def change_of(section: str, name: str, before: str | None, after: str | None) -> Change:
    """Describe a change. A package's hash is shown only if its version is unchanged."""
    if section in ("packages", "closure"):
        versions = [value and value.partition(" #")[0] for value in (before, after)]
        if versions[0] != versions[1]:
            before, after = versions
    return Change(section, name, before, after)
