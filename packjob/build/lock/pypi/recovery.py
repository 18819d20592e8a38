"""Solve the Python packages, and relax the requirements where a failure has a known fix."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from packjob import progress
from packjob.build.lock.files.requirements import Line, normalised
from packjob.build.lock.history import History
from packjob.build.lock.pypi import old_lines, solver
from packjob.build.lock.pypi.old_lines import Replacement
from packjob.build.lock.pypi.uv import Entry, Uv, UvError
from packjob.pins import Package

MAX_TRIES = 150

_TOO_NEW = re.compile(r"`([\w.-]+)` was filtered by `exclude-newer")
_YANKED = re.compile(r"([\w.-]+)(?:[<>=]=?\S+)?\s+(?:was|were)\s+yanked")
_UNBUILT = re.compile(r"Failed to (?:download and )?build `([\w.-]+)==")
_ABSENT = re.compile(r"([\w.-]+) was not found in the package registry|no versions of ([\w.-]+)")
_UNSOLVED = re.compile(r"No solution found|Couldn't parse requirement|conflicting URLs")


@dataclass
class Recovery:
    """Only lines that packjob added or that are long-standing are changed. Others stay errors."""

    uv: Uv
    history: History
    imported: Collection[str]  # distributions that the job is known to import
    _tried: set[str] = field(default_factory=set)
    _changes: dict[Line, tuple[Line, Replacement | None]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._cutoff = self.uv.cutoff  # before any package's day was moved

    def solve(self, keep: Sequence[Package], present: Mapping[str, str]) -> list[Entry]:
        for line in self._changeable():
            other = old_lines.renamed(line) if line.name in old_lines.PLACEHOLDERS else None
            if other := other or old_lines.yanked(line, self._cutoff.day):
                self._replace(line, other)
        first: tuple[Uv, UvError] | None = None
        for _ in range(MAX_TRIES):
            try:
                return solver.attempt(self.uv, keep, present)
            except UvError as error:
                if self._allow_later(str(error)):
                    continue
                # What follows a failed build says less than that failure itself.
                first = first if first and self._is_caused(str(error)) else (self.uv, error)
                self.uv = replace(self.uv, cutoff=self._cutoff)
                if not (self._avoid_build(str(error)) or self._change_a_line(str(error))):
                    break
        raise solver.explained(*first or (self.uv, UvError("No solution found"))) from None

    def add(self, lines: Sequence[Line]) -> None:
        requested = replace(self.uv.requested, added=[*self.uv.requested.added, *lines])
        self._cutoff = self._cutoff.without(x.name or "" for x in lines if x.is_exact)
        self.uv = replace(self.uv, requested=requested, cutoff=self._cutoff)

    def report(self) -> None:
        for original, replacement in self._changes.values():
            if replacement:
                change = f"taking {replacement.text}, {replacement.reason}"
            else:
                change = "it is left out"
            progress.say(f"  {original} cannot be met, so {change}")

    def _is_caused(self, report: str) -> bool:
        return bool(_names(report).keys() & set(self.uv.wheels_only))

    def _allow_later(self, report: str) -> bool:
        found = dict.fromkeys([*_TOO_NEW.findall(report), *_YANKED.findall(report)])
        names = [name for name in found if self.uv.cutoff.of(name)]
        self.uv = replace(self.uv, cutoff=self.uv.cutoff.extended(names))
        return bool(names)

    def _avoid_build(self, report: str) -> bool:
        """uv may have gone back to an ancient source archive to keep another package new."""
        if not (found := _UNBUILT.search(report)) or found[1] in self.uv.wheels_only:
            return False
        self.uv = replace(self.uv, wheels_only=(*self.uv.wheels_only, found[1]))
        return True

    def _change_a_line(self, report: str) -> bool:
        if not _UNSOLVED.search(report):
            return False
        order = _names(report.partition("\nhint:")[0])
        changeable = self._changeable()
        named = [line for line in self._lines() if line.name in order]
        is_new = any(line not in changeable and line.has_version for line in named)
        added = self.uv.requested.added
        lines = [line for line in named if line in (added if is_new else changeable)]
        # What packjob added goes first, then what the job does not import, then dependencies.
        lines.sort(key=lambda x: (x not in added, x.name in self.imported, -order[x.name or ""]))
        absent = {normalised(a or b) for a, b in _ABSENT.findall(report)}
        for line in lines:
            if line.name in absent and (other := old_lines.renamed(line)):
                return self._replace(line, other)
        ways: list[Callable[[Line], Iterable[Replacement]]] = [
            lambda line: old_lines.earlier(line, self.history),
            old_lines.loosened,
        ]
        for way in ways:
            for line in (line for line in lines if line.name not in absent):
                self._tried.add(line.text)
                if other := next((o for o in way(line) if o.text not in self._tried), None):
                    return self._replace(line, other)
        # No version of it can be had. That does no harm if the job does not import it.
        if not self.imported:
            return False
        is_alone = len(named) == 1
        unused = [
            x for x in lines if x.name not in self.imported and (is_alone or x.name in absent)
        ]
        return bool(unused) and self._replace(unused[0], None)

    def _lines(self) -> list[Line]:
        requested = self.uv.requested
        return [*requested.added, *requested.pip, *requested.constraints]

    def _changeable(self) -> list[Line]:
        requested = self.uv.requested
        own = [] if requested.pyproject else requested.pip + requested.constraints
        return requested.added + [x for x in own if x in self._changes or self.history.is_old(x)]

    def _replace(self, line: Line, other: Replacement | None) -> bool:
        new = Line(line.file, other.text if other else "")
        original, _ = self._changes.pop(line, (line, None))
        self._changes[new if other else line] = original, other
        self._tried |= {line.text, new.text}

        def changed(lines: list[Line]) -> list[Line]:
            return [new if each == line else each for each in lines if other or each != line]

        old = self.uv.requested
        requested = replace(
            old,
            pip=changed(old.pip),
            added=changed(old.added),
            constraints=changed(old.constraints),
        )
        if not new.is_exact:
            self._cutoff = self._cutoff.limiting(line.name)
        self.uv = replace(self.uv, requested=requested, cutoff=self._cutoff)
        return True


def _names(report: str) -> dict[str, int]:
    """Return the words that may name a package, each with its last position."""
    words = re.findall(r"[\w.-]+", report)
    return {normalised(word.rstrip(".")): position for position, word in enumerate(words)}
