"""Download pinned files into the cache."""

from collections.abc import Callable, Sequence

from packjob import parallel, progress
from packjob.pins import Package
from packjob.store.cache import Cache

CONNECTIONS = 8

Addresses = dict[Package, list[str]]  # to be tried in order
Locate = Callable[[Sequence[Package]], Addresses]


def lacking(cache: Cache, packages: Sequence[Package]) -> list[Package]:
    """Return the packages that are missing from the cache or damaged."""
    intact = parallel.each(lambda p: cache.is_intact(p.sha256), packages, parallel.workers())
    return [package for package, is_intact in zip(packages, intact, strict=True) if not is_intact]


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
