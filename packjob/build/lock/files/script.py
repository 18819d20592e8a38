"""Parse a script's inline metadata: TOML in a comment between `# /// script` and `# ///`."""

import re
from pathlib import Path

from packjob import text
from packjob.build.lock.files import toml
from packjob.build.lock.files.requirements import Line, Requirements
from packjob.errors import InputError

_START = re.compile(r"^# /// script$", re.M)
_COMMENT = re.compile(r"(?:\n#.*)*")


def has_metadata(path: Path) -> bool:
    is_read = path.is_file() and path.stat().st_size <= text.MAX_BYTES
    return is_read and bool(_START.search(_source(path)))


def statements(folder: Path, name: str) -> dict[str, list[str]]:
    requested = requirements(folder, name, [])
    python = [f"python {requested.python.text}"] if requested.python else []
    return {name: [line.text for line in requested.pip] + python}


def requirements(folder: Path, name: str, extras: list[str]) -> Requirements:
    source = _source(folder / name)
    start = _START.search(source)
    comment = _COMMENT.match(source, start.end()) if start else None
    block, end, _ = (comment[0] + "\n" if comment else "").rpartition("\n# ///\n")
    if not end:
        raise InputError(f"{name}: no comment from `# /// script` to `# ///` was found. Add one.")
    data = toml.parse(re.sub(r"(?m)^#", "", block), name)
    requested = Requirements(
        pip=[Line(name, each) for each in toml.texts(data, "dependencies", name)]
    )
    requested.pip += [
        Line(name, f"--extra-index-url {each['url']}") for each in toml.uv_indexes(data)
    ]
    if "requires-python" in data:
        requested.python = Line(name, str(data["requires-python"]))
    return requested


def _source(path: Path) -> str:
    return "\n".join(text.lines(text.read(path)))
