"""Read from git when a project was worked on, and what it required then."""

import functools
import itertools
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from packjob import git
from packjob.build.lock.environment_spec import EnvironmentSpec
from packjob.build.lock.files import formats
from packjob.build.lock.files.requirements import Line
from packjob.errors import InputError

RECENT = timedelta(days=90)  # a project with a change this young is being worked on
PAUSE = timedelta(days=180)  # commits this far apart belong to separate periods of work
SMALL_CHANGE = 20  # lines; a period with no more than these is upkeep, not work
MAX_VERSIONS = 10  # of the dependency file

_CODE = ("*.py", "*.pyx", "*.cu")


@dataclass(frozen=True)
class History:
    spec: EnvironmentSpec

    def day(self, scripts: Sequence[Path]) -> date | None:
        """Return the day of the last real change, or None if the work is going on now."""
        folder = self.spec.folder
        if not self._commits or self._commits[0].day > date.today() - RECENT:
            return None
        if not set(scripts) <= set(git.tracked(folder)):
            return None
        if git.changed_lines(folder, ["HEAD"], _CODE) > SMALL_CHANGE:
            return None
        return next(self.periods())

    def periods(self) -> Iterator[date]:
        """Yield the last day of each period of work, the latest first."""
        pairs = itertools.pairwise(self._commits)
        ends = self._commits[:1] + [old for new, old in pairs if new.day - old.day > PAUSE]
        for end, before in itertools.pairwise(ends):
            if git.changed_lines(self.spec.folder, [before.id, end.id], _CODE) > SMALL_CHANGE:
                yield end.day
        yield from (first.day for first in ends[-1:])

    def has_edits(self) -> bool:
        return bool(self._commits and git.changed_lines(self.spec.folder, ["HEAD"], _CODE))

    def is_old(self, line: Line) -> bool:
        """Return whether the line has been in the dependency file for a long time."""
        return line.text in self._old_texts

    def earlier_lines(self, name: str | None) -> list[Line]:
        """List the lines that a package had in the dependency file, the latest first."""
        lines = (line for _, version in self._versions for line in version if line.name == name)
        return list(dict.fromkeys(lines))

    def lines_on(self, day: date) -> list[Line]:
        """Return pip's lines as they were on a day."""
        return next((lines for written, lines in self._versions if written <= day), [])

    @functools.cached_property
    def _old_texts(self) -> set[str]:
        old = next((each for each in self._edits if each.day <= date.today() - RECENT), None)
        return {line.text for line in self._lines_at(old.id, with_conda=True)} if old else set()

    @functools.cached_property
    def _commits(self) -> list[git.Commit]:
        return git.commits(self.spec.folder, [*_CODE, *self._files])

    @functools.cached_property
    def _versions(self) -> list[tuple[date, list[Line]]]:
        return [(each.day, self._lines_at(each.id)) for each in self._edits[:MAX_VERSIONS]]

    @functools.cached_property
    def _edits(self) -> list[git.Commit]:
        """List the commits that changed the dependency files."""
        return git.commits(self.spec.folder, self._files) if self._files else []

    @property
    def _files(self) -> list[str]:
        inside = (name for name in self.spec.statements if not name.startswith(("/", "../")))
        return [name for name in inside if self.spec.file and (self.spec.folder / name).is_file()]

    def _lines_at(self, commit: str, with_conda: bool = False) -> list[Line]:
        assert self.spec.file is not None
        with TemporaryDirectory() as scratch, suppress(InputError, FileNotFoundError):
            for name in self._files:
                (path := Path(scratch, name)).parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(git.content(self.spec.folder, commit, name))
            kind = formats.of(self.spec.file)
            then = kind.requirements(Path(scratch), self.spec.file, self.spec.keys.extras)
            return then.pip + (then.conda + then.constraints if with_conda else [])
        return []
