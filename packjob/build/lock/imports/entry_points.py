"""Find the Python files that a job's program starts."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from packjob import text
from packjob.build.lock.imports import own_modules
from packjob.build.lock.imports.own_modules import OwnModules
from packjob.spec.program import Program, after_cd

MAX_GUESSES = 5

_USUAL = ("train*.py", "main*.py", "run*.py", "*/train.py", "*/main.py", "*train*.py")


def of(program: Program, own: OwnModules) -> list[Path]:
    """Return the script or module, or those that a shell script starts."""
    if program.is_module:
        top, here = program.name.partition(".")[0], own.project / program.folder
        root = here if own_modules.has(here, top) else own.root_of(top)
        return own_modules.files(root, program.name, ("__main__",)) if root else []
    if not (path := own.script(program.name, program.folder)):
        return []
    if path.suffix == ".py":
        return [path]
    # If the script changes to no folder that is written out, it may change to its own.
    beside = posixpath.dirname(path.relative_to(own.project))
    inner = dict.fromkeys(_started(text.read(path), program.folder))
    return [file for p in inner for file in of(p, own) or of(replace(p, folder=beside), own)]


def _started(script: str, folder: str) -> Iterator[Program]:
    """Yield the Python programs of a shell script that starts in `folder`."""
    for line in script.replace("\\\n", " ").splitlines():
        words = re.sub(r"(^|\s)#.*", "", line).split()
        if (program := Program.of(["cd", folder, *words])) and not program.name.endswith(".sh"):
            yield program
        if len(words) > 1:
            folder = after_cd(folder, words[0], words[1].strip("\"';"))


def guessed(project: Path) -> list[Path]:
    """Return the likely training scripts of a project that names no command."""
    found = (sorted(filter(Path.is_file, project.glob(pattern))) for pattern in _USUAL)
    return next(filter(None, found), [])[:MAX_GUESSES]
