"""Choose where a past run is repeated."""

from typing import NamedTuple

from packjob import plugins
from packjob.errors import InputError
from packjob.runs.record import RunRecord
from packjob.spec.site import Site, path_of


class Destination(NamedTuple):
    site: Site
    scheduler: str | None  # None: the site's
    runtime: str | None


def of_rerun(
    record: RunRecord, site: str | None, scheduler: str | None, runtime: str | None = None
) -> Destination:
    """Default to the run's own site. Its scheduler and runtime are kept only on that site."""
    is_local = scheduler == plugins.LOCAL
    if not site and (not is_local or record.is_local):
        site = record.site
        if site and not path_of(site).is_file():
            if is_local:
                return Destination(Site(), scheduler, runtime)
            raise InputError(
                f'run {record.run} was on the site "{site}", and {path_of(site)} is gone. '
                "Name another with --site, or pass --scheduler local."
            )
    if site == record.site and scheduler in (None, record.scheduler):
        scheduler, runtime = record.scheduler, runtime or record.runtime
    return Destination(Site.load(site), scheduler, runtime)
