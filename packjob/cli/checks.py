"""diff and sbom."""

import itertools
from typing import Annotated

import typer

from packjob import folders, progress, records
from packjob.cli import environments, tables
from packjob.cli.environments import Choice
from packjob.cli.options import AsNix, Json, Platform, SiteName, Sweeps, Vars, platform_of
from packjob.errors import InputError

app = typer.Typer()

_SUBJECT = "A run, a lock's file, or an image: X.tar, REPO:TAG or a digest."


@app.command()
def diff(
    first: Annotated[str, typer.Argument(metavar="A", help=_SUBJECT)],
    second: Annotated[str, typer.Argument(metavar="B", help="Another.")],
    exit_code: Annotated[
        bool, typer.Option("--exit-code", help="Exit with 1 if they differ.")
    ] = False,
    platform: Platform = None,
    json: Json = False,
) -> None:
    """Show what changed from A to B: packages, code, variables, resources.

    Example: packjob diff 3fa2c1 latest
    """
    from packjob.checks import subjects
    from packjob.checks.diff import compare
    from packjob.store.cache import Cache

    cache, platform = Cache(folders.cache()), platform_of(platform, None)
    with cache.in_use():
        sides = [subjects.find(name, platform, cache) for name in (first, second)]
        found = compare(sides[0], sides[1], cache)
    if not found.compared:
        raise InputError(f"{first} and {second} have nothing to compare. Name two of one kind.")
    if json:
        print(records.dumps(found), end="")
    else:
        for section, changes in itertools.groupby(found.changes, lambda change: change.section):
            tables.print_list(f"{section}:", list(changes))
        if not found.changes:
            print(f"No difference in {', '.join(found.compared)}")
        if found.not_compared:
            progress.say(f"Known of only one side: {', '.join(found.not_compared)}")
    raise typer.Exit(1 if exit_code and found.changes else 0)


@app.command()
def sbom(
    nix: AsNix = False,
    platform: Platform = None,
    site: SiteName = None,
    var: Vars = None,
    sweep: Sweeps = None,
    environment: environments.Name = None,
) -> None:
    """Build if need be, and print the image's bill of materials in CycloneDX.

    Example: packjob sbom > sbom.json
    """
    from packjob.build.image import labels
    from packjob.build.image.build import build
    from packjob.build.lock import lockfile
    from packjob.checks.sbom import document
    from packjob.store.cache import Cache

    asked, cache = Choice.of(var, sweep, environment).only("sbom"), Cache(folders.cache())
    with cache.in_use():
        locked = lockfile.as_nix(lockfile.ensure(asked, platform_of(platform, site), cache), nix)
        closure = labels.closure(image := build(asked, locked, cache), cache)
    print(records.dumps(document(asked.project.name, image.digest, locked, closure)), end="")
