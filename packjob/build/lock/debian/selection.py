"""Choose the Debian packages of an environment whose other packages are pinned."""

from dataclasses import replace

from packjob.build.lock.debian import system
from packjob.build.lock.environment_spec import EnvironmentSpec
from packjob.pins import Environment
from packjob.store.cache import Cache


def add_to(
    spec: EnvironmentSpec, locked: Environment, previous: Environment | None, cache: Cache
) -> Environment:
    names, compiles = spec.keys.system, any(build.compiles for build in locked.builds)
    if (
        previous
        and (debian := previous.debian)
        and previous.inputs.get("environment.system", []) == sorted(names)
        and (debian.toolchain or not compiles)
    ):
        debian = debian if compiles else replace(debian, toolchain=[])
        packages = previous.of("debian")
    else:
        place = spec.project.document.place("environment", "system")
        debian, packages = system.resolve(names, place, locked.platform, compiles, cache)
    return replace(locked, debian=debian, packages=locked.packages + packages)
