"""Describe a project's own package with a setuptools from before 2022.

It cannot install a package as editable, and cannot be told to keep its files out of the project.
"""

import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote

from packjob import git
from packjob.build.lock.pypi.uv import Uv

NOT_EDITABLE = "no attribute 'build_editable'"

_LOCAL = re.compile(r"(?:-e\s*|--editable[ =]|[\w.-]+ ?@ ?)?(?:file://)?([./][^\s\[#;]*)")
_MADE = ("*.egg-info", "*/*.egg-info", ".eggs")
_VERSION_MODULES = ("*/_version.py", "*/version.py", "src/*/_version.py", "src/*/version.py")


@contextmanager
def tidying(folder: Path, requirements: Sequence[str]) -> Iterator[None]:
    """Remove the files that the block leaves in the folders of local requirements."""
    homes = [folder / unquote(found[1]) for found in map(_LOCAL.match, requirements) if found]
    patterns = (*_MADE, *_VERSION_MODULES)

    def made() -> set[Path]:
        return {path for home in homes for pattern in patterns for path in home.glob(pattern)}

    before = made()
    try:
        yield
    finally:
        for path in made() - before:
            if path.is_dir():
                shutil.rmtree(path, ignore_errors=True)
            elif git.is_ignored(path):  # any other may be one that the user has just written
                path.unlink()


def install(uv: Uv, home: Path, target: Path) -> None:
    """Install a package's copy, and add the .pth file that an editable install would have made."""
    uv.pip("install", [home.as_uri()], "-r", "{}", "--no-deps", "--target", str(target))
    names = [
        name for f in target.glob("*.dist-info/top_level.txt") for name in f.read_text().split()
    ]
    folders = [home, *sorted(path for path in home.iterdir() if path.is_dir())]
    # A folder with the package's name may be only a container, as in lab/lab/__init__.py.
    roots = {
        next((f for f in folders if _holds(f, name)), home if (home / name).is_dir() else None)
        for name in names
    }
    (target / "roots.pth").write_text("".join(f"{root}\n" for root in roots if root))


def _holds(folder: Path, name: str) -> bool:
    return (folder / name / "__init__.py").is_file() or (folder / f"{name}.py").is_file()
