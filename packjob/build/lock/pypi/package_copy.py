"""Copy a package's folder for its build backend, which may write to it.

Only the files near Python code are copied. All others, and the folders around, are links.
"""

import codecs
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from packjob import git
from packjob.errors import InputError
from packjob.store import tars
from packjob.store.selection import exclusions

_OUTER_LEVELS = 2  # a build script may read ../README.md, or a package beside its own
_MAX_DEPTH = 4
_MAX_ENTRIES = 500  # a larger folder holds data
_MAX_BYTES = 1 << 20
_VERSION_MODULE = re.compile(r"_+(version|about)_*\.py")
_WRITTEN_BY_BUILDS = ("*.egg-info", ".eggs", ".pdm-build", "__pycache__", ".git")


@dataclass(frozen=True)
class PackageCopy:
    folder: Path  # the package's
    _top: Path
    _original_top: Path

    def original(self, path: Path) -> Path:
        """Return the path that one in the copy stands for. Any other is returned as it is."""
        is_copy = path.is_relative_to(self._top)
        return self._original_top / path.relative_to(self._top) if is_copy else path

    def written(self) -> Iterator[Path]:
        """Yield the files of the package's folder that were written after it was copied."""
        for folder, _, names in os.walk(self.folder):
            if ".git" not in Path(folder).relative_to(self.folder).parts:
                paths = (p for name in names if not (p := Path(folder, name)).is_symlink())
                yield from (path for path in paths if path.stat().st_mtime != tars.MTIME)


def make(home: Path, destination: Path) -> PackageCopy:
    repository = git.top(home)
    top = [repository, *repository.parents][: _OUTER_LEVELS + 1][-1]
    for folder in (each for each in reversed(home.parents) if each.is_relative_to(top)):
        (outer := destination / folder.relative_to(top)).mkdir()
        for path in _children(folder):
            if not home.is_relative_to(path):
                (outer / path.name).symlink_to(path)
    _copy(home, copy := destination / home.relative_to(top), 0)
    # The backends reject a byte-order mark that uv accepts.
    if (settings := copy / "pyproject.toml").is_file():
        content = settings.read_bytes()
        settings.unlink()
        settings.write_bytes(content.removeprefix(codecs.BOM_UTF8))
    if commit := git.commit(home):
        with suppress(InputError):  # most builds need none, and the others say so themselves
            _clone(repository, commit, destination / repository.relative_to(top))
    return PackageCopy(copy, destination, top)


def _copy(folder: Path, copy: Path, depth: int) -> None:
    copy.mkdir()
    for path in _children(folder):
        if not depth and path.is_dir() and _is_build_folder(path):
            continue
        if path.is_dir() and not path.is_symlink() and _has_code(path, depth + 1):
            _copy(path, copy / path.name, depth + 1)
        elif _VERSION_MODULE.fullmatch(path.name) and git.is_ignored(path):
            continue  # a backend may leave the file alone if it is up to date
        elif os.access(path, os.R_OK) and path.is_file() and path.stat().st_size <= _MAX_BYTES:
            shutil.copyfile(path, copy / path.name)
            (copy / path.name).chmod(path.stat().st_mode & 0o777 | 0o200)
            os.utime(copy / path.name, (tars.MTIME, tars.MTIME))
        else:
            (copy / path.name).symlink_to(path)


def _is_build_folder(folder: Path) -> bool:
    return folder.name in ("build", "dist") and not any(folder.glob("*.py"))


def _has_code(folder: Path, depth: int) -> bool:
    if depth > _MAX_DEPTH or exclusions.is_never_code(folder):
        return False
    inner = _children(folder)
    return any(path.suffix == ".py" for path in inner) or (
        len(inner) <= _MAX_ENTRIES
        and any(not p.is_symlink() and p.is_dir() and _has_code(p, depth + 1) for p in inner)
    )


def _children(folder: Path) -> list[Path]:
    """List what may be read in a folder, except the results of earlier builds."""
    if not os.access(folder, os.R_OK | os.X_OK):
        return []
    found = (path for path in folder.iterdir() if os.access(path, os.F_OK))
    return [path for path in found if not any(map(path.match, _WRITTEN_BY_BUILDS))]


def _clone(repository: Path, commit: str, copy: Path) -> None:
    """Give the copy a repository with the same history and tags, and the same files changed."""
    clone = copy / ".packjob-clone"
    options = ["--quiet", "--shared", "--no-checkout", "--template="]
    git.query(repository, "clone", *options, str(repository), str(clone))
    (clone / ".git").rename(copy / ".git")
    clone.rmdir()
    git.query(copy, "update-ref", "HEAD", commit)
    git.query(copy, "read-tree", commit)
    status = git.query(repository, "status", "--porcelain", "-z", "-uno", "--no-renames")
    changed = {line[3:] for line in status.split("\0")}
    names = git.query(copy, "ls-files", "-z").split("\0")[:-1]
    same = "".join(f"{name}\0" for name in names if name not in changed)
    git.query(copy, "update-index", "--assume-unchanged", "-z", "--stdin", stdin=same)
