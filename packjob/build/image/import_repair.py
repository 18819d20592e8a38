"""Change a lock until the job's imports work: add what is missing, or take earlier packages."""

import itertools
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import date, timedelta

from packjob import progress
from packjob.build.image.import_check import Failure
from packjob.build.lock import lockfile
from packjob.build.lock.choices import Choices
from packjob.build.lock.environment_spec import EnvironmentSpec
from packjob.build.lock.history import PAUSE, RECENT, History
from packjob.build.lock.imports import missing
from packjob.build.lock.pypi import dates
from packjob.build.lock.sources import Sources
from packjob.errors import PackjobError
from packjob.pins import Environment
from packjob.store.cache import Cache

MAX_ADDITIONS = 6  # rounds of them, for each day
MAX_DAYS = 3

_YEAR = timedelta(days=365)
# Errors that have one known fix.
_FIXES = {
    r"compiled using NumPy 1|numpy\.dtype size changed|numpy\.core\.multiarray failed": "numpy<2",
    r"Descriptors can ?not be created directly": "protobuf<3.21",
    r"No module named '(pkg_resources|distutils)": missing.SETUPTOOLS,
}


@dataclass(frozen=True)
class Attempt:
    locked: Environment
    failures: list[Failure]


@dataclass(frozen=True)
class Repair:
    spec: EnvironmentSpec
    cache: Cache
    check: Callable[[Environment], list[Failure]]  # builds the image, and tries the imports

    def with_additions(self, attempt: Attempt) -> Attempt:
        """Add the packages that the failures call for, keeping the other pins."""
        asked = set(attempt.locked.added)
        for _ in range(MAX_ADDITIONS):
            locked = attempt.locked
            wanted = {text: f for f in attempt.failures for text in self._fixes(f, locked)}
            if not (new := sorted(wanted.keys() - asked)):
                break
            asked |= set(new)
            _say(wanted[new[0]], f"Adding {', '.join(new)}")
            attempt = self._try(locked.platform, locked, _adding(locked, new)) or attempt
        return attempt

    def with_later_pins(self, attempt: Attempt) -> Attempt:
        """Raise each long-standing pin whose package lacks a name that the job imports from it."""
        locked, history = attempt.locked, History(self.spec)
        lacking = [f for f in attempt.failures if _lacks_a_name(f)]
        names = {name for f in lacking for name in missing.providing(f.use.imported)}
        pins = [x for x in self.spec.requirements().pip if x.name in names and x.is_exact]
        versions = {package.name: package.version for package in locked.distributions}
        later = [
            f"{x.name}>{versions[x.name]}" for x in pins if history.is_old(x) and x.name in versions
        ]
        if not later:
            return attempt
        _say(lacking[0], f"Trying {', '.join(later)}")
        other = self._try(locked.platform, None, _adding(locked, later))
        return other if other and not (other := self.with_additions(other)).failures else attempt

    def on_other_days(self, attempt: Attempt) -> Attempt:
        """Return the first other day's lock whose imports work, or else the attempt as it is."""
        first, history = attempt.locked, History(self.spec)
        for day in itertools.islice(self._days(first, history), MAX_DAYS):
            _say(attempt.failures[0], f"Trying the packages of {day or 'today'}")
            choices = Choices(day, "because the imports failed", self._pins_on(day, history))
            other = self._try(first.platform, None, choices)
            if other and not (other := self.with_additions(other)).failures:
                return other
        return attempt

    def _try(self, platform: str, earlier: Environment | None, choices: Choices) -> Attempt | None:
        try:
            locked = lockfile.draft(self.spec, platform, earlier, choices, self.cache)
            return Attempt(locked, self.check(locked))
        except PackjobError as error:
            progress.say(f"  that fails too: {str(error).splitlines()[0]}")
            return None

    def _fixes(self, failure: Failure, locked: Environment) -> Iterator[str]:
        yield from (fix for pattern, fix in _FIXES.items() if re.search(pattern, failure.error))
        if (
            failure.missing
            and failure.missing.partition(".")[0] not in self.spec.keys.ignore_imports
        ):
            present = {package.name for package in locked.of("conda") + locked.distributions}
            lines = missing.for_module(failure.missing, (), self.spec.evidence, present)
            yield from (line.text for line in lines)

    def _days(self, locked: Environment, history: History) -> Iterator[date | None]:
        """Yield days far enough apart to give other packages: a later pin's, then earlier ones."""
        last = date.fromisoformat(locked.as_of) if locked.as_of else date.today()
        if locked.as_of and history.has_edits():
            yield None
        pinned = dates.of_newest_pin(Sources(self.spec, locked, self.cache).uv)
        if pinned and locked.as_of and pinned - last > PAUSE:
            yield pinned  # the code may have been changed a little to go with that pin
        days = [*itertools.islice(history.periods(), MAX_DAYS + 1)]
        days += [pinned + RECENT] if pinned else []
        # Authors often work with packages that are a year or two old.
        days += [last - years * _YEAR for years in (1, 2, 3)] if locked.as_of else []
        for day in sorted(days, reverse=True):
            if last - day > PAUSE:
                yield (last := day)

    def _pins_on(self, day: date | None, history: History) -> list[str]:
        """Return the pins of that day which later commits, such as a security bot's, raised."""
        now = {line.name: line for line in self.spec.requirements().pip if history.is_old(line)}
        then = history.lines_on(day) if day else []
        return [x.text for x in then if x.is_exact and now.get(x.name, x).text != x.text]


def _adding(locked: Environment, requirements: list[str]) -> Choices:
    day = date.fromisoformat(locked.as_of) if locked.as_of else None
    return Choices(day, "as before", [*locked.added, *requirements])


def _lacks_a_name(failure: Failure) -> bool:
    top = failure.use.imported.top
    return failure.missing.startswith(f"{top}.") or bool(
        re.search(rf"cannot import name '\w+'( from '{top}\b|$)", failure.error)
    )


def _say(failure: Failure, action: str) -> None:
    cause = failure.error.splitlines()[0][:200]
    progress.say(f"`{failure.use.imported.statement}` fails with {cause}\n{action}")


def may_help(failures: list[Failure]) -> bool:
    """Return whether another day's packages could help. They cannot supply a missing package."""
    return bool(failures) and not any(f.missing == f.use.imported.top for f in failures)
