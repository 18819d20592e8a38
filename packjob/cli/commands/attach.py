"""The command `attach`."""

import typer

app = typer.Typer()
