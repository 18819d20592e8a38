"""Find the Python files that a job's program starts."""

import re
from pathlib import Path

from packjob import text
from packjob.build.lock.imports import own_modules
from packjob.build.lock.imports.own_modules import OwnModules
from packjob.spec.program import Program

MAX_GUESSES = 5

_USUAL = ("train*.py", "main*.py", "run*.py", "*/train.py", "*/main.py", "*train*.py")


def of(program: Program, own: OwnModules) -> list[Path]:
    """Return the script or module, or those that a shell script starts."""
    if program.is_module:
        root = own.root_of(program.name.partition(".")[0])
        return own_modules.files(root, program.name, ("__main__",)) if root else []
    if not (path := own.script(program.name)):
        return []
    if path.suffix == ".py":
        return [path]
    lines = text.read(path).replace("\\\n", " ").splitlines()
    started = (Program.of(re.sub(r"(^|\s)#.*", "", line).split()) for line in lines)
    inner = dict.fromkeys(each for each in started if each and not each.name.endswith(".sh"))
    return [file for each in inner for file in of(each, own)]


def guessed(project: Path) -> list[Path]:
    """Return the likely training scripts of a project that names no command."""
    found = (sorted(filter(Path.is_file, project.glob(pattern))) for pattern in _USUAL)
    return next(filter(None, found), [])[:MAX_GUESSES]
