"""The project as uv and build backends can read it. They take only UTF-8 with no mark in front."""

import re
import tempfile
from collections.abc import Iterable
from pathlib import Path

from packjob import text

_READ = ("*.toml", "uv.lock", "setup.cfg", "setup.py", "requirements*.txt")


def view(project: Path, homes: Iterable[str], scratch: Path) -> Path:
    """The project itself, or links to its files around copies of those that had to be mended.

    `homes` are the folders that may hold a package.
    """
    files = (
        file for home in {".", *homes} for name in _READ for file in (project / home).glob(name)
    )
    odd = {file for file in files if file.is_file() and not _is_plain(file)}
    if not odd:
        return project
    _mirror(project, copy := Path(tempfile.mkdtemp(dir=scratch), project.name), odd)
    return copy


def _is_plain(file: Path) -> bool:
    if file.stat().st_size > text.MAX_BYTES:
        return True
    return re.sub(r"\r(?!\n)", "", text.read(file)).encode() == file.read_bytes()


def _mirror(folder: Path, copy: Path, odd: set[Path]) -> None:
    copy.mkdir()
    for path in folder.iterdir():
        if path in odd:
            (copy / path.name).write_text("\n".join(text.lines(text.read(path))), "utf-8")
        elif any(path in file.parents for file in odd):
            _mirror(path, copy / path.name, odd)
        else:
            (copy / path.name).symlink_to(path)
