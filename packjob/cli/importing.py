"""import."""

import os
from pathlib import Path
from typing import Annotated

import typer

from packjob import atomic, progress
from packjob.errors import InputError

app = typer.Typer()


@app.command("import")
def import_(
    file: Annotated[
        Path,
        typer.Argument(
            metavar="FILE",
            help="A submit file, the output of condor_q -json, or a script for sbatch or bsub.",
        ),
    ],
    force: Annotated[bool, typer.Option("--force", help="Replace packjob.yaml.")] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print the result, and write nothing.")
    ] = False,
) -> None:
    """Turn an existing job's file into a commented packjob.yaml. Runs nothing that is in it.

    Example: packjob import train.sub
    """
    from packjob.importers import importing
    from packjob.spec.project import FILE

    if os.path.lexists(FILE) and not (force or dry_run):
        raise InputError(f"{FILE} exists already. Replace it with --force, or see --dry-run.")
    imported = importing.read(file)
    if dry_run:
        print(imported.text, end="")
        return
    atomic.write(Path(FILE), imported.text)
    for note in imported.notes:
        progress.say(note)
    jobs = progress.counted(imported.jobs, "job")
    progress.say(f"Wrote {FILE}, for {jobs}. Check it with `packjob plan`.")
