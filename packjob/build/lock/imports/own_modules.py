"""Find the project's own files for a module's name."""

import functools
import itertools
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from packjob import folders

MAX_FOLDERS = 3000  # that are searched for a module which is not beside the script

_NOT_CODE = {"__pycache__", "site-packages", "node_modules", "build", folders.RUNS}
_COMPILED = ("{}.pyx", "{}.so", "{}.*.so")


@dataclass(frozen=True)
class OwnModules:
    project: Path

    def root_of(self, top: str) -> Path | None:
        """Return the nearest folder of the project from which `top` could be imported."""
        return next((root for root in self._roots.get(top, []) if has(root, top)), None)

    @functools.cached_property
    def _roots(self) -> dict[str, list[Path]]:
        found: dict[str, list[Path]] = {}
        for folder, names in itertools.islice(self._folders(), MAX_FOLDERS):
            for name in names:
                found.setdefault(name.partition(".")[0], []).append(folder)
        return found

    def _folders(self) -> Iterator[tuple[Path, list[str]]]:
        """Yield each folder with its entries' names, from the top down."""
        waiting = [self.project]
        for folder in waiting:
            if not os.access(folder, os.R_OK | os.X_OK) or (folder / "pyvenv.cfg").exists():
                continue
            with os.scandir(folder) as entries:
                names = {e.name: e.is_dir(follow_symlinks=False) for e in entries}
            inner = sorted(n for n in names if names[n] and n[0] != "." and n not in _NOT_CODE)
            waiting += [folder / name for name in inner]
            yield (
                folder,
                [*inner, *(name for name in names if name.endswith((".py", ".pyx", ".so")))],
            )

    def script(self, name: str, folder: str) -> Path | None:
        """Return a script of the project. A launch script may change folders before it runs one."""
        for start in (self.project / folder, self.project):
            if (path := Path(os.path.normpath(start / name))).is_file():
                return path if path.is_relative_to(self.project) else None
        roots = self._roots.get(Path(name).stem, [])
        paths = [root / Path(name).name for root in roots]
        matches = [path for path in paths if path.is_file() and path.match(name)]
        return matches[0] if len(matches) == 1 else None


def has(root: Path, top: str) -> bool:
    """Return whether `top` is a module, a package, or a folder with Python files in it."""
    if is_regular(root, top) or any(any(root.glob(form.format(top))) for form in _COMPILED):
        return True
    return any(any((root / top).glob(pattern)) for pattern in ("*.py", "*/*.py"))


def is_regular(root: Path, top: str) -> bool:
    """Return whether `top` hides an installed package, which a folder alone does not."""
    return (root / f"{top}.py").is_file() or (root / top / "__init__.py").is_file()


def files(root: Path, module: str, names: tuple[str, ...]) -> list[Path]:
    """List the files that run when `names` are imported from a module under `root`."""
    parts = module.split(".") if module else []
    stems = [root.joinpath(*parts[:count]) for count in range(bool(parts), len(parts) + 1)]
    stems += [stems[-1] / name for name in names]
    choices = ((stem / "__init__.py", stem.parent / f"{stem.name}.py") for stem in stems)
    return [found for paths in choices if (found := next(filter(Path.is_file, paths), None))]
