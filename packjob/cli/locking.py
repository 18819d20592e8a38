"""init and lock."""

import itertools
import os
from pathlib import Path
from typing import Annotated

import typer

from packjob import folders, progress
from packjob.cli import environments
from packjob.cli.environments import Choice
from packjob.cli.options import Platform, SiteName, Sweeps, Vars, platform_of
from packjob.errors import InputError

app = typer.Typer()


@app.command()
def init(
    ci: Annotated[bool, typer.Option("--ci", help="Also write a GitHub workflow.")] = False,
) -> None:
    """Write a commented packjob.yaml from what the folder holds.

    Example: packjob init
    """
    from packjob.build.lock import environment_spec
    from packjob.spec import starter
    from packjob.spec.project import FILE, Project

    if ci:
        from packjob.checks import workflow

        path = os.path.relpath(workflow.write(Path.cwd()))
        progress.say(f"Wrote {path}. Run `packjob lock`, and commit both files.")
    if os.path.lexists(FILE):
        if ci:
            return
        raise InputError(f"{FILE} exists already. Edit it, or remove it to start again.")
    project = Project.load(Path.cwd())
    asked = environment_spec.gather(project)
    starter.write(project, None if asked.file == asked.name else asked.file)
    progress.say(f"Wrote {FILE}. Try it with `packjob run`.")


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
    from packjob.build.lock import lockfile
    from packjob.store.cache import Cache

    if check and upgrade:
        raise InputError("--check changes nothing, so it cannot --upgrade. Give one of them.")
    choice, cache = Choice.of(var, sweep, environment), Cache(folders.cache())
    present = [] if platform or site else lockfile.platforms(choice.wishes)
    for asked, each in itertools.product(choice.wishes, present or [platform_of(platform, site)]):
        if check:
            lockfile.current(asked, each, cache)
        else:
            with cache.in_use():
                lockfile.ensure(asked, each, cache, upgrade)
    progress.say(f"{lockfile.FILE} is up to date")
