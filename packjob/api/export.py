"""Write a run as one file, which `rerun` can run anywhere."""

from collections.abc import Sequence
from pathlib import Path

from packjob import folders
from packjob.runs import folder
from packjob.runs.unit import within_steps
from packjob.store.cache import Cache
from packjob.submission.export import writer
from packjob.submission.restore.original import Original


def export(
    project: Path,
    run: str,
    output: Path,
    *,
    units: Sequence[str] = (),
    steps: Sequence[str] = (),
    with_inputs: bool = True,
    force: bool = False,
) -> str:
    """Write the export, and return the run's full name."""
    writer.check_destination(output, force)
    with (cache := Cache(folders.cache())).in_use():
        original = Original.of_run(folder.find(project, run), cache)
        original = original.select(within_steps(original.record, steps, units))
        writer.export(original, project, output, with_inputs, cache)
    return original.record.run
