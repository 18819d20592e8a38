"""Load a backend by its name, and choose one for a site."""

import shutil

from packjob import plugins
from packjob.backends.base import Backend
from packjob.errors import InputError
from packjob.spec.site import Site, SiteFile
from packjob.transport.base import Transport


def load(name: str, is_remote: bool = False) -> type[Backend]:
    kind: type[Backend] = plugins.backend_class(name)
    return kind.over_ssh() if is_remote else kind


def for_site(name: str, site: SiteFile) -> type[Backend]:
    """A site's login node is not a machine to run jobs on, so its own scheduler must be meant."""
    return load(name, is_remote=bool(site.ssh) and site.scheduler == name)


def connect(site: Site) -> Transport:
    """Return the way to reach a site's usual scheduler."""
    return for_site(default_for(site), site.file).connect(site.file)


def submit_commands() -> dict[str, str]:
    """Return the command that shows each scheduler to be installed, in the order to try them."""
    ordered = sorted(plugins.names(), key=lambda name: load(name).detection_order)
    return {name: command for name in ordered if (command := load(name).submit_command)}


def default_for(site: Site) -> str:
    """Return the site's scheduler, or else the one on PATH, or else the local one."""
    if site.file.scheduler:
        return site.file.scheduler
    commands = submit_commands()
    if site.file.ssh:
        raise InputError(
            f"{site.document.name}: it names no scheduler. "
            f"Add `scheduler:` with one of {', '.join(commands)}."
        )
    return next((name for name in commands if shutil.which(commands[name])), plugins.LOCAL)
