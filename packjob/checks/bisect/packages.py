"""Mix the locks of two runs. Each package is the very archive that one of them pinned."""

import functools
from collections.abc import Iterator, Set
from dataclasses import replace

from packjob.build.lock import cuda
from packjob.build.lock.pypi.pinning import Pinner
from packjob.build.lock.pypi.uv import UvError
from packjob.build.lock.sources import Sources
from packjob.checks import diff, subjects
from packjob.checks.bisect import dependencies
from packjob.checks.bisect.dependencies import Key, Need, key_of
from packjob.checks.bisect.ends import Difference, UnresolvedError
from packjob.checks.diff import Change
from packjob.errors import InputError
from packjob.pins import Environment, Package
from packjob.store.cache import Cache

_PYTHON: Key = ("conda", "python")

Chosen = dict[Key, Package]


class Packages:
    """Each Python or conda package is one difference, and the system below them is another."""

    def __init__(self, good: Sources, bad: Sources) -> None:
        self._good, self._bad, self._cache = good, bad, good.cache
        self._before, self._after = (_by_key(end.locked) for end in (good, bad))
        self._is_same_python = good.locked.python.minor == bad.locked.python.minor
        self._keys = {
            (_change(old, new),): key
            for key in sorted(self._before.keys() | self._after.keys())
            if self._differ(old := self._before.get(key), new := self._after.get(key))
        }
        self._system = tuple(_system_changes(good.locked, bad.locked, self._cache))
        # Packages are added first and removed last, so that most starts of this row resolve.
        ordered = sorted(self._keys, key=lambda it: (bool(it[0].before), not it[0].after))
        self.differences: list[Difference] = [self._system] * bool(self._system) + ordered

    def mixed(self, applied: Set[Difference]) -> Sources:
        """Return the mixture's lock, with its archives in the cache or within its reach."""
        if self.differences and applied >= {*self.differences}:
            return self._bad
        if applied.isdisjoint(self.differences):
            return self._good
        for end in (self._good, self._bad):
            end.fetch(end.locked.all_files)
        new = {key for difference, key in self._keys.items() if difference in applied}
        system = self._bad if self._system in applied else self._good
        python = (
            (self._bad if _PYTHON in new else self._good) if _PYTHON in self._before else system
        )
        chosen = {key: it for key, it in _by_key(python.locked).items() if self._is_same(key)}
        chosen |= {
            key: it for key, it in self._before.items() if key in {*self._keys.values()} - new
        }
        chosen |= {key: it for key, it in self._after.items() if key in new}
        chosen = self._completed(chosen, python)
        packages = sorted([*chosen.values(), *system.locked.of("debian")])
        names = {*self._good.locked.python.packages, *self._bad.locked.python.packages}
        builds = (self._end_of(package).locked.build_of(package) for package in packages)
        locked = replace(
            system.locked,
            python=replace(python.locked.python, packages=sorted(names)),
            agent=python.locked.agent,
            packages=packages,
            builds=list(filter(None, builds)),
            cuda=cuda.version(packages, {}) or system.locked.cuda,
        )
        return replace(system, locked=locked)

    def _completed(self, chosen: Chosen, python: Sources) -> Chosen:
        """Add what the packages need, as a resolver would, and refuse a conflict."""
        chosen = {key: self._for_python(package, python) for key, package in chosen.items()}
        for package in (unchecked := list(chosen.values())):
            for need in self._needs(package, python):
                either = self._end_of(package), self._good, self._bad
                offered = (_by_key(end.locked).get(need.key) for end in either)
                if need.key not in chosen and (other := next(filter(None, offered), None)):
                    chosen[need.key] = self._for_python(other, python)
                    unchecked.append(chosen[need.key])
                if (found := chosen.get(need.key)) and not self._fits(package, need, found):
                    raise UnresolvedError(
                        f"{package.name} {package.version} needs {need.text}, not {found.version}"
                    )
        return chosen

    def _fits(self, package: Package, need: Need, found: Package) -> bool:
        """A lock may override a requirement, so a pair that one of the runs had is no conflict."""
        ends = (end.locked.packages for end in (self._good, self._bad))
        return any(package in each and found in each for each in ends) or need.accepts(found)

    @functools.cache  # noqa: B019 (a process has one instance)
    def _needs_for(self, package: Package, is_bad: bool) -> list[Need]:
        markers = (self._bad if is_bad else self._good).uv.target.markers
        return dependencies.needs(package, markers, self._cache)

    def _needs(self, package: Package, python: Sources) -> list[Need]:
        return self._needs_for(package, python is self._bad)

    def _for_python(self, package: Package, python: Sources) -> Package:
        """Return the package, or the wheel of its version that fits the other run's Python."""
        uv = python.uv
        if self._is_same_python or package.source == "conda" or package in python.locked.packages:
            return package
        if package.is_wheel and uv.target.rank(package.filename) is not None:
            return package
        lack = f"{package.name} {package.version} has no wheel for Python {uv.target.python}"
        if package.source != "pypi":
            raise UnresolvedError(lack)
        try:
            (entry,) = uv.solve([f"{package.name}=={package.version}"], "--no-deps", "--no-build")
            other = Pinner(uv).pin(entry)
        except (UvError, InputError):
            raise UnresolvedError(lack) from None
        python.fetch([other])
        return other

    def _end_of(self, package: Package) -> Sources:
        return self._good if package in self._good.locked.packages else self._bad

    def _is_same(self, key: Key) -> bool:
        return not self._differ(self._before.get(key), self._after.get(key))

    def _differ(self, old: Package | None, new: Package | None) -> bool:
        """Wheels of one version for two Pythons are the same package."""
        if old and new and old.source == "pypi" and not self._is_same_python:
            return old.version != new.version
        return old != new


def _by_key(locked: Environment) -> Chosen:
    return {key_of(it): it for it in (*locked.of("conda"), *locked.distributions)}


def _change(old: Package | None, new: Package | None) -> Change:
    package = new or old
    assert package
    before, after = (f"{it.version} #{it.sha256[:12]}" if it else None for it in (old, new))
    return diff.change_of("packages", f"{package.name} ({package.source})", before, after)


def _system_changes(good: Environment, bad: Environment, cache: Cache) -> Iterator[Change]:
    before, after = (
        subjects.pinned(replace(it, packages=it.of("debian"), agent=None, builds=[], cuda=None))
        for it in (good, bad)
    )
    yield from diff.between(subjects.Part(before), subjects.Part(after), cache)
    if good.layer_format != bad.layer_format:
        yield Change("environment", "layer format", str(good.layer_format), str(bad.layer_format))
