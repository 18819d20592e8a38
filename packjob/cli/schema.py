"""The command `schema`."""

from typing import Annotated

import typer

app = typer.Typer()


@app.command()
def schema(
    site: Annotated[
        bool, typer.Option("--site", help="Print the schema of a site file instead.")
    ] = False,
) -> None:
    """Print a JSON Schema of packjob.yaml, with which an editor completes and checks its keys.

    Example: packjob schema > packjob.schema.json
    """
    from packjob.spec.authoring import json_schema
    from packjob.spec.project import FILE
    from packjob.spec.site import SiteFile
    from packjob.spec.tables.project_file import ProjectFile

    file, title = (SiteFile, "A packjob site") if site else (ProjectFile, FILE)
    print(json_schema.text(file.complete(), title), end="")
