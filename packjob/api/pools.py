"""Start and stop the mini clusters, which run real schedulers in this machine's Docker."""

from packjob import folders
from packjob.pools.pool import Pool
from packjob.store.cache import Cache


def pool_up(scheduler: str, *, strict: bool = False) -> str:
    """Start a scheduler's mini cluster unless it is running, and return the name of its site."""
    pool = Pool(scheduler)
    pool.up(Cache(folders.cache()), is_strict=strict)
    return pool.site


def pool_down(scheduler: str) -> None:
    """Remove a mini cluster, all the jobs and files in it, and its site."""
    Pool(scheduler).down()
