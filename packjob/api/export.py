"""Write a run as one file, which `rerun` can run anywhere."""

from collections.abc import Sequence
from pathlib import Path

from packjob import folders
from packjob.errors import InputError
from packjob.runs import folder
from packjob.runs.run import Run
from packjob.store.cache import Cache
from packjob.submission.export import outputs, writer
from packjob.submission.restore.original import Original


def export(
    project: Path,
    run: str,
    output: Path,
    *,
    units: Sequence[str] = (),
    steps: Sequence[str] = (),
    with_inputs: bool = True,
    with_outputs: bool = False,
    excluded: Sequence[str] = (),
    force: bool = False,
) -> str:
    """Write the export, and return the run's full name. `excluded` has patterns for outputs."""
    if excluded and not with_outputs:
        raise InputError("--exclude is for outputs. Add --with-outputs, or leave it out.")
    writer.check_destination(output, force)
    with (cache := Cache(folders.cache())).in_use():
        original = Original.of_run(path := folder.find(project, run), cache, units, steps)
        found = outputs.gather(Run(path), original.record, excluded) if with_outputs else None
        writer.export(original, project, output, with_inputs, found, cache)
    return original.record.run
