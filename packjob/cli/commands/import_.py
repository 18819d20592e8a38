"""The `import` command."""

from pathlib import Path
from typing import Annotated

import typer

from packjob import progress
from packjob.cli.help import Commands

app = Commands()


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
    from packjob.api import import_ as api
    from packjob.spec.project import FILE

    imported = api.import_job(Path.cwd(), file, force=force, dry_run=dry_run)
    if dry_run:
        print(imported.text, end="")
        return
    for note in imported.notes:
        progress.say(note)
    jobs = progress.counted(imported.jobs, "job")
    progress.say(f"Wrote {FILE}, for {jobs}. Check it with `packjob plan`.")
