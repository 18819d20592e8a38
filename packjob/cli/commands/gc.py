"""The `gc` command."""

from typing import Annotated

import typer

from packjob import progress, records
from packjob.cli import projects
from packjob.cli.help import Commands
from packjob.cli.options import Json, complete_site

app = Commands()


@app.command()
def gc(
    site: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="Free this site's store instead. Whatever was not fetched stays.",
            autocompletion=complete_site,
        ),
    ] = None,
    everything: Annotated[
        bool, typer.Option("--all", help="Keep only what runs need, and not projects' images.")
    ] = False,
    forget_missing: Annotated[
        bool,
        typer.Option("--forget-missing", help="Treat runs that are not found as deleted."),
    ] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only say what it would free.")
    ] = False,
    json: Json = False,
) -> None:
    """Remove from the cache what no run and no project's lock needs.

    Example: packjob gc --dry-run
    """
    from packjob.api import gc as api

    flags = {"forget_missing": forget_missing, "dry_run": dry_run}
    if site:
        result = api.gc_site(projects.of_runs(), site, **flags)
    else:
        result = api.gc(projects.of_runs(), keep_projects=not everything, **flags)
    progress.say(f"{'Would free' if dry_run else 'Freed'} {progress.size(result.freed)}")
    if json:
        print(records.dumps({"freed": result.freed, "missing": result.missing}), end="")
