"""Delete the files of the cache that no project and no run refers to."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from packjob.agent.files import mount_points
from packjob.build.image import build, root
from packjob.build.lock import lockfile
from packjob.errors import InputError
from packjob.runs.gc.run_index import IndexEntry, References
from packjob.store import layout
from packjob.store.cache import Cache
from packjob.store.oci import Image


@dataclass
class _Kept:
    cache: Cache
    blobs: set[str] = field(default_factory=set)
    roots: set[str] = field(default_factory=set)
    unpacked: set[str] = field(default_factory=set)
    is_everything: bool = False  # if it is not known what some run refers to

    def add_image(self, digest: str) -> None:
        if self.cache.is_intact(digest.removeprefix("sha256:")):
            self.blobs.update(blob.sha256 for blob in Image.load(self.cache, digest).blobs)

    def add_project(self, folder: Path) -> None:
        with suppress(InputError, OSError):  # a lock that cannot be read builds nothing
            lock = lockfile.read_whole(folder)
            for pinned in lock.inputs:  # their sources may no longer have these files
                self.blobs.update(pinned.files.values())
            for locked in lock.environments:
                self.blobs.update(package.sha256 for package in locked.all_files)
                if locked.base:
                    self.add_image(locked.base.digest)
                if image := build.cached(locked, self.cache):
                    self.add_image(image.digest)
                    self.roots.add(image.config.sha256)
                    self.unpacked.update(root.parts(image, self.cache))

    def add_run(self, needs: References | None) -> None:
        if needs is None:
            self.is_everything = True
            return
        self.blobs.update(needs.blobs)
        self.roots.update(needs.unpacked)
        for digest in needs.images:
            self.add_image(digest)


def remove_unused(cache: Cache, runs: list[IndexEntry], projects: list[Path], dry_run: bool) -> int:
    """Remove what neither these runs nor these projects need, and return its size in bytes."""
    kept, freed, mounts = _Kept(cache), 0, mount_points()
    for entry in runs:
        kept.add_run(entry.needs)
    for project in projects:
        kept.add_project(project)
    for path in list(_unused(cache, kept)):
        if (size := _size(path, mounts)) is None:
            continue
        freed += size
        if not dry_run:
            # It is moved first, so that a half-deleted folder is never taken for a complete one.
            with cache.workspace() as trash:
                path.rename(trash / path.name)
    return freed


def _unused(cache: Cache, kept: _Kept) -> Iterator[Path]:
    def files(name: str) -> list[Path]:
        return layout.own_files(cache.root / name) if _is_own_folder(cache.root / name) else []

    def folders(name: str) -> list[Path]:
        return layout.own_folders(cache.root / name) if _is_own_folder(cache.root / name) else []

    if not kept.is_everything:
        unreferenced = (path for path in files(layout.BLOBS) if path.name not in kept.blobs)
        yield from (path for path in unreferenced if _is_blob(cache, path))
        yield from (path for path in folders(layout.ROOTS) if path.name not in kept.roots)
        yield from (path for path in folders(layout.UNPACKED) if path.name not in kept.unpacked)
    # A running job's bubblewrap is among the tools.
    yield from (path for path in folders("tools") if not any(path.glob("*/*/bin/bwrap")))
    # The rest is quickly made or fetched again, and only a build reads it.
    yield from (*folders("benches"), *files("flakes"), *files("unfinished"))
    yield from filter(
        _is_own_folder, (cache.root / n for n in (layout.CONDA, layout.NIX, layout.UV))
    )


def _is_blob(cache: Cache, path: Path) -> bool:
    """Return whether a file is named by its own hash. Any other is not packjob's."""
    return os.access(path, os.R_OK) and cache.is_intact(path.name)


def _is_own_folder(folder: Path) -> bool:
    return folder.is_dir() and not folder.is_symlink() and not os.path.ismount(folder)


def _size(path: Path, mounts: set[Path]) -> int | None:
    """Return the bytes of a file or a tree, or None if it holds a mount and so has to stay."""
    if any(mount.is_relative_to(path.resolve()) for mount in mounts):
        return None
    inside = (Path(folder, name) for folder, _, names in os.walk(path) for name in names)
    sizes = (each.lstat() for each in (path, *inside))
    if path.parent.name == layout.ROOTS:  # a file with more links is counted with its layer
        sizes = (each for each in sizes if each.st_nlink == 1)
    return sum(each.st_size for each in sizes)
