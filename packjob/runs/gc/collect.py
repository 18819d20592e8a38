"""Trimming the cache to what projects and runs still need."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from packjob import progress
from packjob.agent.files import mount_points
from packjob.build.image import build
from packjob.build.lock import lockfile
from packjob.errors import InputError
from packjob.runs.gc import holders
from packjob.runs.gc.holders import Holders
from packjob.runs.gc.needs import Needs, Note
from packjob.runs.layout import RunLayout
from packjob.store import layout
from packjob.store.cache import Cache
from packjob.store.oci import Image


@dataclass(frozen=True)
class Trimmed:
    freed: int  # in bytes
    missing: list[str]  # the folders of the runs that were not found, and whose files were kept


@dataclass
class _Kept:
    cache: Cache
    blobs: set[str] = field(default_factory=set)
    roots: set[str] = field(default_factory=set)
    is_everything: bool = False  # if some run's needs are not known

    def image(self, digest: str) -> None:
        if self.cache.is_intact(digest.removeprefix("sha256:")):
            self.blobs.update(blob.sha256 for blob in Image.load(self.cache, digest).blobs)

    def project(self, folder: Path) -> None:
        with suppress(InputError, OSError):  # a lock that cannot be read builds nothing
            for locked in lockfile.read(folder):
                self.blobs.update(package.sha256 for package in locked.all_files)
                if locked.base:
                    self.image(locked.base.digest)
                if image := build.cached(locked, self.cache):
                    self.image(image.digest)
                    self.roots.add(image.config.sha256)

    def run(self, needs: Needs | None) -> None:
        if needs is None:
            self.is_everything = True
            return
        self.blobs.update(needs.blobs)
        self.roots.update(needs.unpacked)
        for digest in needs.images:
            self.image(digest)


def trim(
    cache: Cache, here: Path, *, keep_projects: bool, forget_missing: bool, dry_run: bool
) -> Trimmed:
    """Remove what nothing needs. `here` is the current folder, which may be a project."""
    with cache.in_use(exclusive=True):
        projects = [here, *cache.registered("projects")]
        runs, kept = holders.find(cache, projects), _Kept(cache)
        if forget_missing:
            runs.missing.clear()
        if not dry_run:
            runs.save(cache)
        for note in runs.every:
            kept.run(note.needs)
        for folder in projects if keep_projects else ():
            kept.project(folder)
        freed, mounts = 0, mount_points()
        for path in list(_unneeded(cache, kept)):
            if (size := _size(path, mounts)) is None:
                continue
            freed += size
            if not dry_run:
                # Moved first, so that no half of a folder is ever taken for the whole.
                with cache.workspace() as aside:
                    path.rename(aside / path.name)
        return Trimmed(freed, _report(runs))


def _unneeded(cache: Cache, kept: _Kept) -> Iterator[Path]:
    def files(name: str) -> list[Path]:
        return layout.own_files(cache.root / name) if _is_inside(cache.root / name) else []

    def folders(name: str) -> list[Path]:
        return layout.own_folders(cache.root / name) if _is_inside(cache.root / name) else []

    if not kept.is_everything:
        unnamed = (path for path in files(layout.BLOBS) if path.name not in kept.blobs)
        yield from (path for path in unnamed if _is_blob(cache, path))
        yield from (path for path in folders("roots") if path.name not in kept.roots)
    # A running job's bubblewrap is among the tools.
    yield from (path for path in folders("tools") if not any(path.glob("*/*/bin/bwrap")))
    # The rest is quickly made or fetched again, and only a build reads it.
    yield from (*folders("benches"), *files("flakes"), *files("unfinished"))
    yield from filter(_is_inside, (cache.root / n for n in (layout.CONDA, layout.NIX, layout.UV)))


def _is_blob(cache: Cache, path: Path) -> bool:
    """A file that is named by any hash but its own is not packjob's."""
    return os.access(path, os.R_OK) and cache.is_intact(path.name)


def _is_inside(folder: Path) -> bool:
    return folder.is_dir() and not folder.is_symlink() and not os.path.ismount(folder)


def _size(path: Path, mounts: set[Path]) -> int | None:
    """Give the bytes of a file or a tree, or None if it holds a mount and so has to stay."""
    if any(mount.is_relative_to(path.resolve()) for mount in mounts):
        return None
    inside = (Path(folder, name) for folder, _, names in os.walk(path) for name in names)
    return sum(each.lstat().st_size for each in (path, *inside))


def _report(runs: Holders) -> list[str]:
    """Say which runs could not be read, and give the paths of the missing ones."""
    for note in runs.damaged:
        progress.say(
            f"{note.folder / RunLayout.RECORD} cannot be read. Keeping {_what([note])}. "
            "Restore the file, or remove the run's folder."
        )
    names = {note.folder.name for note in runs.readable}  # a copy of these needs the same files
    missing = [note for note in runs.missing if note.folder.name not in names]
    for home in sorted({note.folder.parent for note in missing}):
        notes = [note for note in missing if note.folder.parent == home]
        count = progress.counted(len(notes), "run")
        progress.say(f"{home}: {count} not found. Keeping {_what(notes)}.")
    if missing:
        progress.say(
            "If a project has moved, run `packjob gc` in its new folder. "
            "If these runs are deleted, run `packjob gc --forget-missing`."
        )
    return sorted({note.path for note in missing})


def _what(notes: list[Note]) -> str:
    if all(note.needs for note in notes):
        return "the inputs, checkpoints and images"
    return "all inputs, checkpoints and images, since it is not known which are needed"
