"""The command `bisect`."""

import typer

app = typer.Typer()
