"""Pinned files, brought into the cache."""

from collections.abc import Callable, Sequence

from packjob import parallel, progress
from packjob.pins import Package
from packjob.store.cache import Cache

CONNECTIONS = 8

Addresses = dict[Package, list[str]]  # to be tried in order
Locate = Callable[[Sequence[Package]], Addresses]


def lacking(cache: Cache, packages: Sequence[Package]) -> list[Package]:
    """Those that the cache does not have, or has with another hash."""
    sound = parallel.each(lambda p: cache.is_intact(p.sha256), packages, parallel.workers())
    return [package for package, fine in zip(packages, sound, strict=True) if not fine]


def fetch(cache: Cache, packages: Sequence[Package], locate: Locate) -> None:
    if not (missing := lacking(cache, packages)):
        return

    from packjob.store import downloads

    addresses = locate(missing)
    with progress.step(f"Fetching {progress.counted(len(missing), 'package')}") as meter:
        parallel.each(
            lambda p: downloads.download(cache, p.filename, addresses[p], p.sha256, meter),
            missing,
            CONNECTIONS,
        )
