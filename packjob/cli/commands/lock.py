"""The `lock` command."""

from typing import Annotated

import typer

from packjob import progress
from packjob.cli import environments, projects
from packjob.cli.help import Commands
from packjob.cli.options import Platform, SiteName, Sweeps, Vars
from packjob.pins import LOCK_FILE

app = Commands()


@app.command()
def lock(
    check: Annotated[bool, typer.Option("--check", help="Only fail if the lock is stale.")] = False,
    upgrade: Annotated[bool, typer.Option("--upgrade", help="Drop the existing pins.")] = False,
    platform: Platform = None,
    site: SiteName = None,
    var: Vars = None,
    sweep: Sweeps = None,
    environment: environments.Name = None,
) -> None:
    """Pin every file of each environment in packjob.lock, for each platform that it has.

    Example: packjob lock --upgrade
    """
    from packjob.api import lock as api

    options = environments.parse(environment, var, sweep, platform, site)
    api.lock(projects.of_code(), options, check=check, upgrade=upgrade)
    progress.say(f"{LOCK_FILE} is up to date")
