"""Name the file that uv or a build backend failed to decode. They read only UTF-8."""

import os
import re
from pathlib import Path
from urllib.parse import unquote

from packjob import text
from packjob.errors import InputError

_UV_FAILURE = re.compile(r"`([^`]+)`:\s+stream did not contain valid UTF-8")
_BACKEND_FAILURE = re.compile(r"UnicodeDecodeError|ufeff|line 1, column 1\)")
_READ_BY_BACKENDS = ("pyproject.toml", "setup.cfg", "setup.py", "requirements*.txt")


def explain_failure(report: str, project: Path) -> None:
    """Raise an error that names the file, if uv's report shows that its encoding is the cause."""
    files = [project / name for name in _UV_FAILURE.findall(report)]
    if _BACKEND_FAILURE.search(report) and (package := re.search(r"file://(/[^`\s]*)", report)):
        read = (f for name in _READ_BY_BACKENDS for f in Path(unquote(package[1])).glob(name))
        files += [file for file in read if text.read(file).encode() != file.read_bytes()]
    if files:
        raise InputError(
            f"{os.path.relpath(files[0], project)}: Python's packaging tools cannot read its "
            "encoding. Save it as UTF-8, without a byte-order mark."
        )
