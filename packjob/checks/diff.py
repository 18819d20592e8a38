"""What changed between two runs, locks or images."""

from dataclasses import dataclass

from packjob.checks import files
from packjob.checks.subjects import Subject
from packjob.image import code
from packjob.store.cache import Cache

_BY_HASH = ("code", "inputs")


@dataclass(frozen=True)
class Change:
    section: str
    name: str
    before: str | None
    after: str | None

    def __str__(self) -> str:
        if self.section == "files":
            return f"~ {self.name}: {self.after}"
        sign = "+" if self.before is None else "-" if self.after is None else "~"
        if self.section in _BY_HASH:
            return f"{sign} {self.name}"
        values = [value for value in (self.before, self.after) if value is not None]
        return f"{sign} {self.name}: {' -> '.join(values)}"


@dataclass(frozen=True)
class Comparison:
    changes: list[Change]
    compared: list[str]  # the sections that both sides have
    not_compared: list[str]


def compare(first: Subject, second: Subject, cache: Cache) -> Comparison:
    shared = [section for section in first.sections if section in second.sections]
    changes = []
    for section in shared:
        before, after = first.sections[section], second.sections[section]
        for name in sorted(before.keys() | after.keys()):
            if before.get(name) != after.get(name):
                changes.append(_change(section, name, before.get(name), after.get(name)))
    # Where no pin explains why two images differ, their files may.
    is_explained = any(c.section in ("packages", "closure", "environment") for c in changes)
    if first.image and second.image and not is_explained:
        found = files.between_images((first.image, cache), (second.image, cache))
        changes += [
            Change("files", ": ".join(filter(None, [each.package, each.file])), None, each.detail)
            for each in found
            if each.package != code.TITLE or "code" not in shared
        ]
    return Comparison(changes, shared, sorted(first.sections.keys() ^ second.sections.keys()))


def _change(section: str, name: str, before: str | None, after: str | None) -> Change:
    """A package's hash is shown only if its version is the same."""
    if section in ("packages", "closure"):
        versions = [value and value.partition(" #")[0] for value in (before, after)]
        if versions[0] != versions[1]:
            before, after = versions
    return Change(section, name, before, after)
