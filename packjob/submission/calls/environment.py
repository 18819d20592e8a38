"""Choose the environment for calls. Its Python and its packages have to match the caller's.

The project's own environment serves if it does. Otherwise the lock gets another one, which keeps
the project's pins where it can. What the project's files state is never overridden.
"""

import functools
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement
from packaging.version import InvalidVersion, Version

from packjob import progress, records
from packjob.build.lock import conda_contents, interpreter, lockfile, python_versions
from packjob.build.lock.environment_spec import CALLER, EnvironmentSpec
from packjob.build.lock.files.requirements import Line, Requirements
from packjob.build.lock.imports.graph import is_standard
from packjob.build.lock.sources import Sources
from packjob.client.protocol import Caller
from packjob.errors import InputError
from packjob.pins import Environment
from packjob.spec.program import Program
from packjob.spec.tables.environments import DEFAULT
from packjob.store.cache import Cache
from packjob.submission.calls.installed import Installed, Packages

NAME = "calls"
PYTHON = "python"

_SENT_ALONG = ("packjob", "cloudpickle")
_INSTALL_FOLDERS = {"site-packages", "dist-packages"}


class CallerEnvironment:
    def __init__(self, caller: Caller, project: Path) -> None:
        self._caller, self._project = caller, project
        self._own: list[Path] = []  # the project's modules
        self._others: dict[str, Path | None] = {}
        for name, file in caller["modules"].items():
            path, top = file and Path(file).resolve(), name.partition(".")[0]
            if top in _SENT_ALONG:
                continue
            is_installed = path and _INSTALL_FOLDERS.intersection(path.parts)
            is_in_project = path and path.is_relative_to(project) and not is_installed
            if path and is_in_project and not (is_standard(top) and path.parent != project):
                self._own.append(path.relative_to(project))
            elif not is_standard(top):
                self._others[name] = path or None

    def spec_for_calls(self, spec: EnvironmentSpec, platform: str, cache: Cache) -> EnvironmentSpec:
        """Return a spec whose lock matches the caller, after locking it. Refuse if none can."""
        programs = tuple(Program(path.as_posix()) for path in self._own)
        spec = replace(spec, programs=programs, provided=_SENT_ALONG)
        wanted = self._wanted(spec)
        base = lockfile.entry(spec, platform)
        changes: dict[str, str | None] = {}
        if base or spec.keys.conda or spec.requirements().conda:
            base = lockfile.ensure(spec, platform, cache)
            if not (changes := self._differences(wanted, spec, base, cache)):
                self._check_modules(base)
                return spec
        own = self._following(spec, wanted, base, changes.keys(), platform, cache)
        locked = lockfile.ensure(own, platform, cache)
        for name, version in self._differences(wanted, own, locked, cache).items():
            if version or not wanted[name].is_from_index:
                raise _mismatch(
                    wanted[name], f"the project's requirements give {version or 'none'}"
                )
        self._check_modules(locked)
        if base:
            listed = (
                f"{name} {wanted[name].version}" + (f" (not {theirs})" if theirs else "")
                for name, theirs in changes.items()
            )
            progress.say(
                f'The calls run in the environment "{own.name}", with this program\'s '
                + ", ".join(listed)
            )
        return own

    @functools.cached_property
    def _packages(self) -> Packages:
        return Packages(self._caller["path"])

    def _wanted(self, spec: EnvironmentSpec) -> dict[str, Installed]:
        """Return the caller's Python, and its packages that the calls or their modules import."""
        imported = (use.imported.top for use in spec.imports.uses if not use.imported.is_deferred)
        found = filter(None, map(self._packages.of, [*self._others, *imported]))
        python = Installed(PYTHON, self._caller["python"], True)
        return {each.name: each for each in (python, *found)}

    def _differences(
        self, wanted: dict[str, Installed], spec: EnvironmentSpec, locked: Environment, cache: Cache
    ) -> dict[str, str | None]:
        """Return the lock's version of each package for which that is not the caller's."""
        versions = {package.name: package.version for package in locked.distributions}
        own = wanted.keys() & {package.name for package in locked.own}  # its code is sent along
        versions |= {name: wanted[name].version for name in own}
        versions[PYTHON] = locked.python.minor
        if wanted.keys() - versions.keys():
            versions = _of_conda(spec, locked, cache) | versions
        return {
            name: versions.get(name)
            for name, each in wanted.items()
            if not _is_same(versions.get(name), each.version)
        }

    def _following(
        self,
        spec: EnvironmentSpec,
        wanted: dict[str, Installed],
        base: Environment | None,
        differing: Collection[str],
        platform: str,
        cache: Cache,
    ) -> EnvironmentSpec:
        """Return the spec that adds the caller's versions to the project's."""
        requested = spec.requirements()
        for line, installed in _conflicts(requested, wanted):
            raise _mismatch(installed, f'{line.file} asks for "{line.text}"')
        if base:
            of_conda = _of_conda(spec, base, cache)
            if interpreter.is_named_by_conda(requested):
                of_conda[PYTHON] = base.python.minor
            for name in of_conda.keys() & differing:
                raise _mismatch(wanted[name], f"conda gives the project {of_conda[name]}")
        own = replace(spec, name=NAME if spec.name == DEFAULT else f"{spec.name},{NAME}")
        # The pins of earlier calls stay, so that two programs do not relock in turn.
        earlier = entry.inputs.get(CALLER, []) if (entry := lockfile.entry(own, platform)) else []
        pins = {pin.partition("==")[0]: pin for pin in earlier}
        pins |= {name: f"{name}=={it.version}" for name, it in wanted.items() if it.is_from_index}
        statements = spec.statements | {CALLER: list(pins.values())}
        if base:
            statements["the project's pins"] = [records.fingerprint(base.packages)]
        return replace(own, statements=statements, starts_from=base)

    def _check_modules(self, locked: Environment) -> None:
        """Refuse a module that the job would get neither from a package nor from the snapshot."""
        libraries = [(self._project / package.folder).resolve() for package in locked.own]
        for name, path in self._others.items():
            if path and not (self._packages.of(name) or any(map(path.is_relative_to, libraries))):
                raise InputError(
                    f"the calls need the module {name}, and {path} is neither in the project "
                    f"{self._project} nor in an installed package. Start from the project's "
                    "folder, or list the module's folder in requirements.txt with -e."
                )


def _conflicts(
    requested: Requirements, wanted: dict[str, Installed]
) -> Iterator[tuple[Line, Installed]]:
    if requested.python:
        minors = {each[0].rpartition(".")[0] for each in python_versions.allowed(requested.python)}
        if wanted[PYTHON].version not in minors:
            yield requested.python, wanted[PYTHON]
    for line in requested.pip + requested.constraints:
        if (installed := wanted.get(line.name or "")) and _forbids(line, installed.version):
            yield line, installed


def _forbids(line: Line, version: str) -> bool:
    """A line that this cannot judge is left to the resolver."""
    with suppress(InvalidRequirement, InvalidVersion):
        parsed = Requirement(re.sub(r"\+[\w.]+| --.*", "", line.text))
        return not (parsed.marker or parsed.specifier.contains(version, prereleases=True))
    return False


def _of_conda(spec: EnvironmentSpec, locked: Environment, cache: Cache) -> dict[str, str]:
    key = records.fingerprint(locked.of("conda"))
    if (known := cache.get_json("conda-versions", key)) is None:
        found, _ = conda_contents.python_packages(Sources(spec, locked, cache))
        known = {name: version for each in found.values() for name, version in each.items()}
        cache.put_json("conda-versions", key, known)
    return dict(known)


def _is_same(locked: str | None, installed: str) -> bool:
    with suppress(InvalidVersion):
        return Version((locked or "").partition("+")[0]) == Version(installed)
    return locked == installed


def _mismatch(installed: Installed, theirs: str) -> InputError:
    name = "Python" if installed.name == PYTHON else installed.name
    return InputError(
        f"this program has {name} {installed.version}, and {theirs}. Functions and results cannot "
        f"travel between different versions. Use the project's {name} here, or have the project "
        "ask for this one."
    )
