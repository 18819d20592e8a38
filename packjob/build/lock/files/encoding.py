"""Name the file that uv or a build backend failed to decode. They read only UTF-8."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import unquote

from packjob import text
from packjob.errors import InputError

_UV_FAILURE = re.compile(r"`([^`]+)`:\s+stream did not contain valid UTF-8")
_BACKEND_FAILURE = re.compile(r"UnicodeDecodeError|ufeff|line 1, column 1\)")
_LOCAL_PATH = re.compile(r"(?m)file://(/[^`\s]*)|^(?:(?:-e|--editable)[ =]+|(?=\.))([^\[;\n]+)")
_READ_BY_BACKENDS = ("pyproject.toml", "setup.cfg", "requirements*.txt")


def explain_failure(report: str, project: Path, requirements: Iterable[str] = ()) -> None:
    """Raise an error that names the file, if uv's report shows that its encoding is the cause."""
    files = [project / name for name in _UV_FAILURE.findall(report)]
    if _BACKEND_FAILURE.search(report):
        # uv does not always name the package whose backend failed.
        paths = _LOCAL_PATH.findall("\n".join([report, *requirements]))
        packages = [*(project / unquote(url or path) for url, path in paths), project]
        read = (f for folder in packages for name in _READ_BY_BACKENDS for f in folder.glob(name))
        files += [file for file in read if text.read(file).encode() != file.read_bytes()]
    if files:
        raise InputError(
            f"{os.path.relpath(files[0], project)}: Python's packaging tools cannot read its "
            "encoding. Save it as UTF-8, without a byte-order mark."
        )
