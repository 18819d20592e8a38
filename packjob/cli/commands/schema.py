"""The command `schema`."""

from typing import Annotated

import typer

from packjob.cli.help import Commands
from packjob.errors import InputError

app = Commands()


@app.command()
def schema(
    site: Annotated[
        bool, typer.Option("--site", help="Print the schema of a site file instead.")
    ] = False,
    run: Annotated[
        bool, typer.Option("--run", help="Print the schema of run.json instead.")
    ] = False,
) -> None:
    """Print a JSON Schema of packjob.yaml, with which an editor completes and checks its keys.

    Example: packjob schema > packjob.schema.json
    """
    from packjob.api import schema as api

    if site and run:
        raise InputError("--site and --run each choose a schema. Give one of them.")
    print(api.of_site() if site else api.of_run() if run else api.of_project(), end="")
