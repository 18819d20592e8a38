"""Remove from the cache, or from a site's store, what no run and no project needs."""

from dataclasses import dataclass
from pathlib import Path

from packjob import folders
from packjob.errors import InputError
from packjob.runs.gc import collect, known_runs
from packjob.store.cache import Cache


@dataclass(frozen=True)
class GcResult:
    freed: int  # in bytes
    missing: list[str]  # the folders of the runs that were not found, and whose files were kept


def gc(
    folder: Path, *, keep_projects: bool = True, forget_missing: bool = False, dry_run: bool = False
) -> GcResult:
    """Remove the cache's unused files. `folder` counts as a project, besides the known ones.

    Without `keep_projects`, only what runs need is kept. With `forget_missing`, a run that is not
    found counts as deleted.
    """
    with (cache := Cache(folders.cache())).in_use(exclusive=True):
        projects = [folder, *cache.registered("projects")]
        runs = known_runs.find(cache, projects)
        if forget_missing:
            runs.missing.clear()
        if not dry_run:
            runs.save(cache)
        freed = collect.remove_unused(cache, runs.all, projects if keep_projects else [], dry_run)
        runs.report()
        return _result(freed, runs)


def gc_site(
    folder: Path, name: str, *, forget_missing: bool = False, dry_run: bool = False
) -> GcResult:
    """Remove a site's copies of the runs that were fetched, and the blobs that no other needs."""
    from packjob.backends import registry
    from packjob.runs.gc.site_store import SiteCollector
    from packjob.spec.site import Site

    site = Site.load(name)
    transport = registry.connect(site)
    if transport.store is None:
        raise InputError(f'site "{name}" runs its jobs from the cache. Leave out --site.')
    with (cache := Cache(folders.cache())).in_use(exclusive=True):
        runs = known_runs.find(cache, [folder, *cache.registered("projects")])
        if forget_missing:
            runs.missing.clear()
        freed = SiteCollector(transport, transport.store, cache, dry_run).collect(runs)
        if transport.login is None:  # otherwise the site's own copy of each run says what it needs
            runs.report()
        return _result(freed, runs)


def _result(freed: int, runs: known_runs.KnownRuns) -> GcResult:
    return GcResult(freed, sorted({entry.path for entry in runs.not_found}))
