"""Add, list and check sites."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from packjob import atomic, folders
from packjob.errors import InputError
from packjob.sites import adding, discovery, flags
from packjob.sites.discovery import SiteInfo
from packjob.sites.preset import Preset
from packjob.spec.flags import Flags
from packjob.spec.settings import Settings
from packjob.spec.site import Site, path_of
from packjob.store.cache import Cache

if TYPE_CHECKING:
    from packjob.sites.check_results import CheckResult


@dataclass(frozen=True)
class AddedSite:
    name: str
    path: Path
    info: SiteInfo
    recognised: Preset | None = None  # a preset for this cluster, if none was named


@dataclass(frozen=True)
class SiteEntry:
    """Describes one site file."""

    name: str
    path: Path
    is_default: bool
    scheduler: str | None = None
    ssh: str | None = None
    location: str | None = None
    flag_values: dict[str, object] = field(default_factory=dict)  # of its backend's own flags
    problem: str | None = None  # why the file cannot be read


def add_site(
    name: str, *, force: bool = False, preset: str | None = None, **keys: str | None
) -> AddedSite:
    """Query a cluster and write its site file. Nothing is submitted or changed there.

    `keys` are the flags of `site add`: ssh, ssh_options, scheduler, registry and a backend's own.
    """
    path, given = path_of(name), flags.parse(keys)
    if os.path.lexists(path) and not force:
        raise InputError(
            f'site "{name}": {path} already exists. Edit it, choose another name, or pass '
            "--force to replace it."
        )
    draft = adding.draft(given, preset)
    path.parent.mkdir(parents=True, exist_ok=True)
    atomic.write(path, draft.text)
    return AddedSite(name, path, draft.info, draft.recognised)


def list_sites() -> list[SiteEntry]:
    """List the site files without contacting any site. An unreadable one hides no other."""
    default = Settings.load().site
    paths = sorted(folders.config().glob("sites/[!.]*.yaml"))
    return [_entry(path, path.stem == default) for path in paths]


def check_site(
    name: str | None, flags: Flags, runtime: str | None = None, timeout_s: int = 300
) -> "tuple[str | None, list[CheckResult]]":
    """Run one tiny job on a site, or the default one. Return the site's name and the results."""
    from packjob.sites import smoke_test

    site = Site.chosen(name)
    return site.name, smoke_test.check(site, flags, runtime, timeout_s, Cache(folders.cache()))


def _entry(path: Path, is_default: bool) -> SiteEntry:
    try:
        file = Site.load(path.stem).file
    except (InputError, OSError) as error:
        return SiteEntry(path.stem, path, is_default, problem=str(error))
    location, values = file.ssh or "this machine", {}
    if file.scheduler and (own := discovery.by_backend().get(file.scheduler)):
        location = own.location(file)
        values = {key: getattr(getattr(file, file.scheduler), key) for key in own.flags}
    return SiteEntry(path.stem, path, is_default, file.scheduler, file.ssh, location, values)
