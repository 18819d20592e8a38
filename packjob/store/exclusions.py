"""What a snapshot leaves out."""

import os
import re
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path
from typing import Self

from pathspec import GitIgnoreSpec

from packjob import folders, git, text

NOT_CODE = {".git", ".hg", "__pycache__", ".ipynb_checkpoints", folders.RUNS}
ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta", "CACHEDIR.TAG")
SECRET_NAMES = (".env", ".env.*", ".envrc", ".netrc", ".pypirc", ".git-credentials", ".ssh", ".aws")
SECRET_SUFFIXES = {".p12", ".pfx", ".ppk"}
# Apptainer has one blank here and reads any number, so the second marks a SIF as packjob's.
SIF_START = b"#!/usr/bin/env  run-singularity\n"
EXPORT_INDEX = "packjob-export.json"  # the first member of an export

# A key's header where a key file has it: at the start of a line or of a JSON value.
_PRIVATE_KEY = re.compile(rb'(?:^\W{0,3}|"private_key"\s*:\s*")-----BEGIN [A-Z ]*PRIVATE KEY', re.M)
_KEY_FILE_BYTES = 64 << 10
_LEAST_EXPORT_BYTES = 1 << 20


def is_never_code(path: Path) -> bool:
    """Version control, caches, environments, and what packjob itself wrote."""
    if path.name in NOT_CODE:
        return True
    if path.is_dir():
        return any(os.path.lexists(path / mark) for mark in ENVIRONMENT_MARKS)
    return (path.suffix in (".tar", ".sif") and is_image_archive(path)) or is_export(path)


def is_export(path: Path) -> bool:
    is_large = path.is_file() and path.stat().st_size >= _LEAST_EXPORT_BYTES
    return is_large and _head(path, 32).startswith(f"{EXPORT_INDEX}\0".encode())


def is_image_archive(path: Path) -> bool:
    return _head(path, 32).startswith((b"oci-layout\0", SIF_START))


def is_secret(path: Path) -> bool:
    if path.suffix in SECRET_SUFFIXES or any(fnmatch(path.name, name) for name in SECRET_NAMES):
        return True
    return not path.is_symlink() and bool(_PRIVATE_KEY.search(_head(path, _KEY_FILE_BYTES)))


def _head(path: Path, count: int) -> bytes:
    if not path.is_file():
        return b""
    with path.open("rb") as file:
        return file.read(count)


@dataclass(frozen=True)
class Ignores:
    """The ignore files that govern a folder, the one that wins last."""

    rules: tuple[tuple[Path, GitIgnoreSpec], ...] = ()

    @classmethod
    def above(cls, project: Path) -> Self:
        """What a repository around the project says, unless it ignores the whole project."""
        top = git.top(project)
        ignores = cls()._reading(top, ".git/info/exclude")
        for folder in reversed((project, *project.parents)):
            if folder != top and top in folder.parents and ignores.cover(folder):
                return cls()
            if folder != project and folder.is_relative_to(top):
                ignores = ignores.entering(folder)
        return ignores

    def entering(self, folder: Path) -> Self:
        return self._reading(folder, ".gitignore")._reading(folder, ".packjobignore")

    def cover(self, path: Path) -> bool:
        slash = "/" if path.is_dir() and not path.is_symlink() else ""
        for base, patterns in reversed(self.rules):
            verdict = patterns.check_file(path.relative_to(base).as_posix() + slash).include
            if verdict is not None:
                return verdict
        return False

    def _reading(self, folder: Path, name: str) -> Self:
        if not (folder / name).is_file():
            return self
        lines = filter(_is_pattern, text.read(folder / name).splitlines())
        return type(self)((*self.rules, (folder, GitIgnoreSpec.from_lines(lines))))


def _is_pattern(line: str) -> bool:
    """git passes over a line that it cannot read, such as `build\\`."""
    try:
        GitIgnoreSpec.from_lines([line])
    except (ValueError, re.error):
        return False
    return True
