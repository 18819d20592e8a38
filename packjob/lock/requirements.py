"""A requirements file's statements, to tell if it changed. uv reads the file itself."""

import os
import re
from pathlib import Path

from packjob import text
from packjob.errors import InputError

MAX_FILES = 100

_INCLUDE = re.compile(r"(?:-[rc]|--requirement|--constraint)[\s=]*(.+)")


def statements(project: Path, name: str) -> dict[str, list[str]]:
    """The file's statements, and those of the files that it includes, by file."""
    found: dict[str, list[str]] = {}
    waiting = [name]
    while waiting:
        name = waiting.pop()
        if name in found:
            continue
        if len(found) == MAX_FILES:
            raise InputError(f"{name}: more than {MAX_FILES} files include each other. Join some.")
        found[name] = _lines(text.read(project / name))
        for line in found[name]:
            if (include := _INCLUDE.fullmatch(line)) and "://" not in line:
                other = os.path.normpath(Path(name).parent / include[1].strip("\"'"))
                if not (project / other).is_file():
                    raise InputError(f'{name}: "{line}": there is no {other}. Mend the path.')
                waiting.append(other)
    return found


def _lines(source: str) -> list[str]:
    bare = "\n".join(re.split(r"(?:^|\s)#", line, maxsplit=1)[0] for line in source.splitlines())
    lines = (" ".join(line.split()) for line in bare.replace("\\\n", " ").splitlines())
    return [line for line in lines if line]
