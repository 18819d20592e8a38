"""List the files of a folder that are code."""

from collections.abc import Iterator
from pathlib import Path

from packjob import folders, git
from packjob.errors import InputError
from packjob.store.selection import exclusions
from packjob.store.selection.ignores import Ignores
from packjob.store.tars import MAX_DEPTH


def mark_as_snapshot(folder: Path) -> None:
    """Mark an unpacked snapshot, which has no repository to say which ignored files are tracked."""
    _mark(folder).touch()


def _mark(folder: Path) -> Path:
    return folder.parent / f".{folder.name}.packjob-snapshot"


class Selection:
    """Yields each folder and file of the code in order, and records what it leaves out.

    A file is code if git tracks it, or if no ignore file names it. With `asks_git` off, only the
    ignore files in the folders count, as they did for the hashes in older locks.
    """

    def __init__(self, folder: Path, excluded: set[Path], asks_git: bool = True) -> None:
        self.folder = folder
        self.secrets: list[Path] = []
        self.excluded: set[Path] = {*excluded, folder / folders.RUNS, folder / folders.LIBRARIES}
        self._is_snapshot = any(_mark(each).exists() for each in (folder, *folder.parents))
        self._asks_git = asks_git and not self._is_snapshot
        self._is_secret = exclusions.is_secret if asks_git else exclusions.is_secret_to_older_locks
        self._tracked: set[Path] = set()  # with the folders that lead to them

    def __iter__(self) -> Iterator[Path]:
        ignores = Ignores() if self._is_snapshot else Ignores.above(self.folder)
        return self._walk(self.folder, ignores, False, 0)

    def _walk(self, folder: Path, ignores: Ignores, is_ignored: bool, depth: int) -> Iterator[Path]:
        if depth > MAX_DEPTH:
            raise InputError(
                f"{folder}: nested more than {MAX_DEPTH} deep. Add it to .packjobignore."
            )
        ignores = self._enter(folder, ignores)
        for path in sorted(folder.iterdir()):
            is_tracked = path in self._tracked
            if is_tracked and ignores.matches_even_if_tracked(path):
                self.excluded.add(path)
            if path in self.excluded:
                continue
            needs_tracking = is_ignored or ignores.matches(path) or self._is_never_code(path)
            if needs_tracking and not is_tracked:
                continue
            if self._is_secret(path):
                self.secrets.append(path)
            elif path.is_symlink() or path.is_file():
                yield path
            elif path.is_dir():
                yield path
                yield from self._walk(path, ignores, needs_tracking, depth + 1)

    def _enter(self, folder: Path, ignores: Ignores) -> Ignores:
        if self._asks_git and (folder == self.folder or (folder / ".git").exists()):
            self._add_tracked(folder)
            ignores = ignores.with_git_settings(folder)
        return ignores if self._is_snapshot else ignores.entering(folder)

    def _is_never_code(self, path: Path) -> bool:
        # The hashes in older locks cover plots. A tracked file is code, so it need not be read.
        if self._asks_git and path not in self._tracked and exclusions.is_plot(path):
            return True
        return not self._is_snapshot and exclusions.is_never_code(path)

    def _add_tracked(self, folder: Path) -> None:
        for path in git.tracked(folder):
            while path != folder and path not in self._tracked:
                self._tracked.add(path)
                path = path.parent
