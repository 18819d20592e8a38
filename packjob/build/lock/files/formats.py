"""Choose the dependency file, and the module that parses it."""

from collections.abc import Callable
from fnmatch import fnmatch
from pathlib import Path
from typing import Protocol

from packjob.build.lock.files import (
    environment_yml,
    pipfile,
    poetry_lock,
    pylock,
    pyproject,
    requirements_txt,
    script,
    setup_py,
)
from packjob.build.lock.files.requirements import Line, Requirements


class Kind(Protocol):
    def statements(self, folder: Path, name: str) -> dict[str, list[str]]:
        """Return lines, by file, that change whenever the requirements do.

        Every build calls this, so it must be fast.
        """

    def requirements(self, folder: Path, name: str, extras: list[str]) -> Requirements: ...


# The most exact first.
CANDIDATES = (
    *("uv.lock", "poetry.lock", "pylock.toml", "environment.yml", "environment.yaml"),
    *("requirements.txt", "pyproject.toml", "setup.py", "setup.cfg"),
)
_CONDITIONS: dict[str, Callable[[Path], bool]] = {
    "pyproject.toml": pyproject.describes_a_project,
    "setup.cfg": setup_py.cfg_lists_dependencies,
}
_KINDS: dict[str, Kind] = {
    "uv.lock": pylock,
    "poetry.lock": poetry_lock,
    "pylock*.toml": pylock,
    "Pipfile": pipfile,
    "*.toml": pyproject,
    "*.yml": environment_yml,
    "*.yaml": environment_yml,
    "setup.py": setup_py,
    "setup.cfg": setup_py,
    "*.py": script,
    "*": requirements_txt,
}


def present(folder: Path) -> list[str]:
    there = (name for name in CANDIDATES if (folder / name).is_file())
    return [name for name in there if name not in _CONDITIONS or _CONDITIONS[name](folder)]


def listed(folder: Path, name: str) -> list[Line]:
    """Return the packages that a file names for pip."""
    if (kind := of(name)) in (pylock, poetry_lock):
        return []
    requested = kind.requirements(folder, name, [])
    return [line for line in requested.pip + requested.hinted if line.name]


def of(name: str) -> Kind:
    return next(kind for pattern, kind in _KINDS.items() if fnmatch(Path(name).name, pattern))
