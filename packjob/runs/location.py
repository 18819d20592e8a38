"""Keep a run's folder usable when its project is cleaned, renamed or copied."""

import os
from contextlib import suppress
from pathlib import Path

from packjob import atomic
from packjob.runs.layout import RunLayout


def claim(run: Path, final: Path) -> None:
    """Note where a run's folder is to be, and keep `git clean` out of it.

    git cleans no folder that is a repository, and these three entries make an empty one.
    """
    for name in ("objects", "refs"):
        (run / ".git" / name).mkdir(parents=True, exist_ok=True)
    (run / ".git/HEAD").write_text("ref: refs/heads/packjob-run\n")
    with atomic.writing(run / RunLayout.LOCATION) as file:
        file.write(os.fsencode(final.resolve()))


def original(run: Path) -> Path:
    """The folder that this one is a copy of. A folder that was moved is the original."""
    with suppress(OSError):
        noted = Path(os.fsdecode((run / RunLayout.LOCATION).read_bytes()))
        if (noted / RunLayout.RECORD).exists():
            return run if noted.samefile(run) else noted
    with suppress(OSError):  # someone else's project may be read-only
        claim(run, run)
    return run
