"""Drop or rewrite `pip freeze` lines that apply only to the machine on which it ran."""

import re
from fnmatch import fnmatchcase
from pathlib import Path
from urllib.parse import unquote

from packjob.build.lock.files.requirements import Line

_ELSEWHERE = {
    "for Windows or macOS": (
        *("pywin32", "pypiwin32", "pywinpty", "windows-curses", "pyobjc", "pyobjc-*"),
        *("tensorflow-intel", "tensorflow-metal"),
    ),
    "part of conda": (
        *("conda", "conda-*", "anaconda-*", "libmambapy", "menuinst", "navigator-updater"),
        *("mkl-fft", "mkl-random", "mkl-service"),
    ),
    "not a real package": ("pkg-resources",),
}
_LOCAL = re.compile(r"([\w.-]+) ?@ ?file://(?:localhost)?(/\S*)")
_VERSIONED = re.compile(r".*/[^/]+?-(\d[^-/]*)(?:-.*\.whl|\.tar\.gz|\.zip)")


def repaired(line: Line, repairs: list[str]) -> Line | None:
    """Return a line that can be installed here, or None. Each change is described in `repairs`."""
    local = _LOCAL.fullmatch(line.text)
    path = unquote(local[2].partition("#")[0]) if local else ""
    is_gone = bool(local) and "${" not in path and not Path(path).exists()
    if is_gone or re.fullmatch(r"[\w.-]+ ?== ?[^\s;]+", line.text):
        for cause, names in _ELSEWHERE.items():
            if any(fnmatchcase(line.name or "", name) for name in names):
                repairs.append(f"{line.file}: dropped {line.name}, which is {cause}")
                return None
    if not local or not is_gone:
        return line
    version = _VERSIONED.fullmatch(path)
    text = f"{local[1]}=={version[1]}" if version else local[1]
    lost = "" if version else ", whose version the file does not tell"
    repairs.append(f"{line.file}: changed a path on another machine to {text}{lost}")
    return Line(line.file, text)
