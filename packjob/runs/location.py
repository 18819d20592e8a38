"""Keep a run's folder usable when its project is cleaned, renamed or copied."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from packjob import atomic
from packjob.runs.layout import RunLayout


def claim(run: Path, final: Path) -> None:
    """Record the path that a run's folder will have, and keep `git clean` out of it.

    git cleans no folder that is a repository, and these three entries make an empty one.
    """
    for name in ("objects", "refs"):
        (run / ".git" / name).mkdir(parents=True, exist_ok=True)
    (run / ".git/HEAD").write_text("ref: refs/heads/packjob-run\n")
    with atomic.writing(run / RunLayout.LOCATION) as file:
        file.write(os.fsencode(final.resolve()))


def of_jobs(run: Path, units: Iterable[RunLayout]) -> Path:
    """Return the folder in which a run's jobs work, if that is on this machine.

    It is the run's own, unless the run was copied before all of its files were in place.
    """
    if (original := _original(run)) == run or (run / RunLayout.FETCHED).exists():
        return original
    is_complete = all(
        (run / unit.exit_record).exists() and not (run / unit.scratch).exists() for unit in units
    )
    return run if is_complete else original


def _original(run: Path) -> Path:
    """Return the folder of which this one is a copy. A folder that was moved is the original."""
    with suppress(OSError):
        noted = Path(os.fsdecode((run / RunLayout.LOCATION).read_bytes()))
        if (noted / RunLayout.RECORD).exists():
            return run if noted.samefile(run) else noted
    with suppress(OSError):  # someone else's project may be read-only
        claim(run, run)
    return run
