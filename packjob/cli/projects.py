"""Find the project when a command is typed in one of its subfolders."""

import os
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from packjob import folders, progress
from packjob.errors import InputError

if TYPE_CHECKING:
    from packjob.runs.run import Run

_OF_PACKJOB = ("packjob.yaml", "packjob.lock", folders.RUNS)
# A folder with one of these is a project of its own, even inside another.
_OF_OTHERS = ("requirements.txt", "pyproject.toml", "environment.yml", "setup.py", "Pipfile")


def of_runs() -> Path:
    """Return the nearest folder that packjob has worked in, or else the current one."""
    return _nearest(())


def of_code() -> Path:
    """Do as `of_runs`, but stop at a dependency file, and say so if the project is further up."""
    if (found := _nearest(_OF_OTHERS)) != Path.cwd():
        progress.say(f"Using the project in {os.path.relpath(found)}")
    return found


def from_here(command: Sequence[str], project: Path) -> Sequence[str]:
    """Return a command that starts in the job's copy of the current folder."""
    if not command or project == Path.cwd():
        return command
    python = ["python"] if command[0].endswith(".py") else []
    if python and not Path(command[0]).exists() and (project / command[0]).exists():
        raise InputError(
            f"{command[0]} is not in this folder, in which the job would start. Go to "
            f"{os.path.relpath(project)} first."
        )
    inner = shlex.quote(f"./{Path.cwd().relative_to(project)}")
    return ["bash", "-c", f'mkdir -p {inner} && cd {inner} && exec "$@"', "bash", *python, *command]


def path_from(project: Path, name: str) -> str:
    """Return a name that may be a path from the current folder, as it is from the project's."""
    return os.path.relpath(name, project) if project != Path.cwd() and Path(name).exists() else name


def _nearest(boundaries: Sequence[str]) -> Path:
    """The search ends at a repository's top, and never arrives at the home folder."""
    here = Path.cwd()
    for folder in (here, *here.parents[:-1]):
        if folder == Path.home().resolve():
            break
        is_in_a_run = folders.RUNS in folder.parts
        if not is_in_a_run and any(os.path.lexists(folder / name) for name in _OF_PACKJOB):
            return folder
        if not is_in_a_run and any(os.path.lexists(folder / n) for n in (".git", *boundaries)):
            break
    return here


def open_run(name: str, units: list[str] | None, steps: list[str] | None) -> "Run":
    from packjob.api import runs

    return runs.open_run(of_runs(), name, units or [], steps or [])
