"""Lock the default base from images/base, together with the packages that a project adds."""

import functools
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, replace

from packjob import folders
from packjob.errors import InputError
from packjob.pins import Debian, Package
from packjob.store.cache import Cache


@dataclass(frozen=True)
class Definition:
    suite: str
    glibc: str
    packages: list[str]
    without: list[str]
    toolchain: list[str]


@functools.cache
def definition() -> Definition:
    return Definition(**tomllib.loads((folders.IMAGES / "base/packages.toml").read_text()))


def resolve(
    names: Sequence[str], place: str, platform: str, with_toolchain: bool, cache: Cache
) -> tuple[Debian, list[Package]]:
    """Resolve all packages from one index, since versions are compatible only within one."""
    from packjob.build.lock.debian import release

    base = definition()
    debian, index = release.load(base.suite, platform, cache)
    for name in names:
        if not index.has(name):
            raise InputError(
                f'{place}: Debian {base.suite} has no package "{name}" for {platform}. '
                f'The nearest is "{index.nearest(name)}".'
            )
    without = set(base.without) - set(names)
    packages = index.closure([*base.packages, *names], without)
    if with_toolchain:
        everything = index.closure([*(p.name for p in packages), *base.toolchain], without)
        debian = replace(debian, toolchain=sorted(set(everything) - set(packages)))
    return debian, packages
