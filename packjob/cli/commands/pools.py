"""The commands `pool up` and `pool down`."""

from typing import Annotated

import typer

from packjob import progress
from packjob.cli.help import Commands

app = Commands(name="pool", no_args_is_help=True, help="Start and stop a mini cluster in Docker.")

Kind = Annotated[
    str, typer.Argument(metavar="KIND", help="A scheduler, such as htcondor, slurm or kubernetes.")
]


@app.command()
def up(
    kind: Kind,
    strict: Annotated[
        bool, typer.Option("--strict", help="Add the limits and filters that real sites have.")
    ] = False,
) -> None:
    """Start a real scheduler on this machine, and save it as the site mini-KIND.

    Example: packjob pool up slurm
    """
    from packjob.api.pools import pool_up

    site = pool_up(kind, strict=strict)
    progress.say(f"The pool is up. Try `packjob submit --site {site} --gpus 1 --wait`.")


@app.command()
def down(
    kind: Kind,
    discard: Annotated[
        bool, typer.Option("--discard", help="Do not fetch results first. They are lost.")
    ] = False,
) -> None:
    """Stop the mini cluster's jobs, fetch their results, and remove it and its site.

    Example: packjob pool down slurm
    """
    from packjob.api.pools import pool_down

    pool_down(kind, discard=discard)
    progress.say("The pool is down")
