"""Choose the Debian packages of an environment whose other packages are pinned."""

import functools
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from packjob import progress
from packjob.build.lock.debian import linked, needs, release, system, usage
from packjob.build.lock.debian.index import Index
from packjob.build.lock.environment_spec import EnvironmentSpec
from packjob.build.lock.tools import Fetch
from packjob.pins import Environment
from packjob.store.cache import Cache

_MOST_NAMED = 8  # in the message; the lock lists them all


def add_to(
    spec: EnvironmentSpec,
    locked: Environment,
    previous: Environment | None,
    cache: Cache,
    fetch: Fetch,
) -> Environment:
    names, compiles = spec.keys.system, any(build.compiles for build in locked.builds)
    load = functools.cache(lambda: release.load(system.definition().suite, locked.platform, cache))
    users = _needed(spec.folder, locked, linked.missing(locked, cache, fetch), lambda: load()[1])
    found = sorted(users.keys() - set(names))
    if (
        previous
        and (debian := previous.debian)
        and previous.layer_format == locked.layer_format
        and previous.inputs.get("environment.system", []) == sorted(names)
        and debian.found == found
        and (debian.toolchain or not compiles)
    ):
        debian = debian if compiles else replace(debian, toolchain=[])
        return replace(locked, debian=debian, packages=locked.packages + previous.of("debian"))

    debian, index = load()
    place = spec.project.document.place("environment", "system")
    system.check(names, index, place, locked.platform)
    debian, optional = replace(debian, found=found), needs.table().without
    debian, packages = system.resolve(debian, index, names, optional, compiles)
    if found:
        progress.say(f"  added from Debian: {_described({name: users[name] for name in found})}")
    return replace(locked, debian=debian, packages=locked.packages + packages)


def _needed(
    folder: Path, locked: Environment, links: needs.Needs, load: Callable[[], Index]
) -> dict[str, str]:
    """Return the packages beyond the base, each with the first thing that needs it."""
    used, loaded = usage.search(folder)
    from_conda = {package.name for package in locked.of("conda")}
    packages = [*needs.of_packages(locked), *(n for n in used if n[0] not in from_conda)]
    libraries = [*links, *loaded]
    if not packages and not libraries:
        return {}
    base, index = system.definition(), load()
    present = {p.name for p in index.closure([*base.packages, *base.usual], base.without)}
    pairs = [*packages, *needs.of_libraries(libraries, index, present)]
    return {name: user for name, user in reversed(pairs) if name not in present and index.has(name)}


def _described(users: dict[str, str]) -> str:
    names: dict[str, list[str]] = {}
    for name, user in users.items():
        names.setdefault(user, []).append(name)
    if len(users) > _MOST_NAMED:
        return f"{len(users)} packages for {', '.join(sorted(names))}"
    return "; ".join(f"{', '.join(names[user])} for {user}" for user in sorted(names))
