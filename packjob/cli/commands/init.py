"""The `init` command."""

from pathlib import Path
from typing import Annotated

import typer

from packjob.cli.help import Commands

app = Commands()


@app.command()
def init(
    ci: Annotated[bool, typer.Option("--ci", help="Also write a GitHub workflow.")] = False,
    ci_source: Annotated[
        str | None,
        typer.Option(
            metavar="SOURCE",
            help="Where the workflow's pip gets packjob; else a wheel is put in the repository.",
        ),
    ] = None,
) -> None:
    """Write a commented packjob.yaml from what the folder holds.

    Example: packjob init
    """
    from packjob.api import init as api

    api.init(Path.cwd(), ci=ci, ci_source=ci_source)
