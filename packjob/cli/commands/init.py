"""The `init` command."""

from pathlib import Path
from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def init(
    ci: Annotated[bool, typer.Option("--ci", help="Also write a GitHub workflow.")] = False,
) -> None:
    """Write a commented packjob.yaml from what the folder holds.

    Example: packjob init
    """
    from packjob.api import init as api

    api.init(Path.cwd(), ci=ci)
