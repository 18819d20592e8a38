"""The default base, as images/base defines it."""

import functools
import tomllib
from dataclasses import dataclass

from packjob import folders
from packjob.lock.debian import release
from packjob.lock.pins import Debian, Package
from packjob.store.cache import Cache


@dataclass(frozen=True)
class Definition:
    suite: str
    glibc: str
    packages: list[str]
    without: list[str]


@functools.cache
def definition() -> Definition:
    return Definition(**tomllib.loads((folders.IMAGES / "base/packages.toml").read_text()))


def resolve(cache: Cache) -> tuple[Debian, list[Package]]:
    base = definition()
    debian, index = release.load(base.suite, cache)
    return debian, index.closure(base.packages, base.without)
