"""Start and stop the mini clusters, which run real schedulers in this machine's Docker."""

from packjob import folders
from packjob.errors import PackjobError
from packjob.pools import results
from packjob.pools.pool import Pool
from packjob.spec.site import Site
from packjob.store.cache import Cache


def pool_up(scheduler: str, *, strict: bool = False) -> str:
    """Start a scheduler's mini cluster unless it is running, and return the name of its site."""
    pool = Pool(scheduler)
    pool.up(Cache(folders.cache()), is_strict=strict)
    return pool.site


def pool_down(scheduler: str, *, discard: bool = False) -> None:
    """Fetch the results of a mini cluster's runs, unless `discard`, and remove it and its site."""
    pool = Pool(scheduler)
    if not discard and pool.is_running():
        try:
            with (cache := Cache(folders.cache())).in_use():
                results.fetch_all(Site.load(pool.site), cache)
        except PackjobError as error:
            remedy = "The pool is still up. To remove it without its results, pass --discard."
            raise PackjobError(f"{error}\n{remedy}") from None
    pool.down()
