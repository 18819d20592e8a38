"""Read the folder in which receive.sh has put the files of earlier steps."""

from __future__ import annotations

import os
import subprocess
from pathlib import Path

from .. import files
from ..errors import SetupError
from ..protocol import RECEIVED, UNIT_VARIABLE, warn

# 2000-01-01, the date of the code and of other inputs. By it, `fetch` tells them from outputs.
_FIRST_DATE = 946684800


def fill(script: Path, folder: Path, unit: str) -> None:
    """Run receive.sh for a unit. It leaves any problem in the folder, for `find` to report."""
    env = {**os.environ, UNIT_VARIABLE: unit}
    subprocess.run(["sh", os.path.realpath(script)], cwd=folder, env=env, check=False)


def find(submitted: Path, scratch: Path) -> Path:
    """Return the folder of the files, and log what the script has noted."""
    # A sandbox has it among the submitted files. Without one, it is in the unit's folder.
    top = submitted / RECEIVED if (submitted / RECEIVED).is_dir() else scratch.parent / RECEIVED
    if not (top / "notes").exists():
        problem = top / "problem"
        raise SetupError(
            problem.read_text(errors="replace").strip()
            if problem.exists()
            else "the files of the earlier steps cannot be copied. Check your quota on the site."
        )
    for line in (top / "notes").read_text(errors="replace").splitlines():
        warn(line)
    return top / "files"


def dates(top: Path) -> dict[str, float]:
    """Return a date for each path. The dates keep their order, since jobs look for the newest."""

    def fail(_path: Path, error: OSError) -> None:
        raise error

    found = files.walk(top, on_error=fail)
    times = {str(path.relative_to(top)): path.lstat().st_mtime_ns for path in found}
    ranks = {time: rank for rank, time in enumerate(sorted(set(times.values())))}
    pace_s = min(1, 86400 / (len(ranks) or 1))
    return {name: _FIRST_DATE + ranks[time] * pace_s for name, time in times.items()}
