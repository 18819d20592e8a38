"""Fetch the results that a mini cluster holds, before it is removed."""

from collections.abc import Iterator
from contextlib import suppress

from packjob import progress
from packjob.backends import registry
from packjob.errors import PackjobError
from packjob.runs.fetch import fetcher
from packjob.runs.gc import known_runs
from packjob.runs.run import Run
from packjob.spec.site import Site
from packjob.store.cache import Cache


def fetch_all(site: Site, cache: Cache) -> None:
    """Jobs are cancelled first, all at once, so that they save their checkpoints."""
    runs = list(filter(_is_on_cluster, _unfetched(site, cache)))
    for run in runs:
        run.cancel()
    for run in runs:
        run.follow(lambda unit: unit.state.is_final)
        fetcher.fetch(run)
        progress.say(f"Fetched the results of {run.path}")


def _is_on_cluster(run: Run) -> bool:
    """Tell this cluster's runs from those of a removed one, which had the same login.

    Raise an error if the cluster does not answer for the run.
    """
    try:
        if run.is_missing_on_site():
            return False
        run.status()  # it fails at once where `cancel` would wait for the cluster
    except PackjobError as error:
        raise PackjobError(f"cannot fetch the results of {run.path}: {error}") from None
    return True


def _unfetched(site: Site, cache: Cache) -> Iterator[Run]:
    """Pools of other config folders have the same name, and another login."""
    login = registry.connect(site).login
    for entry in known_runs.find(cache, cache.registered("projects")).readable:
        with suppress(PackjobError):  # its backend is not installed
            run = Run(entry.folder)
            if run.transport.login == login and not all(map(run.is_fetched, run.units)):
                yield run
