"""Trimming the cache to what projects and runs still need."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from packjob.errors import InputError
from packjob.image import build
from packjob.lock import lockfile
from packjob.pins import Environment
from packjob.runs import receipt
from packjob.runs.run import Run
from packjob.store.cache import Cache
from packjob.store.oci import Image

# What is quickly made or fetched again, and that only a build reads.
_PASSING = ("benches", "conda", "flakes", "nix", "unfinished", "uv")


@dataclass
class _Needs:
    cache: Cache
    blobs: set[str] = field(default_factory=set)
    roots: set[str] = field(default_factory=set)

    def image(self, digest: str, unpacked: bool = False) -> None:
        if self.cache.is_sound(digest.removeprefix("sha256:")):
            image = Image.load(self.cache, digest)
            self.blobs.update(blob.sha256 for blob in image.blobs)
            self.roots.update([image.config.sha256] if unpacked else [])

    def environment(self, locked: Environment) -> None:
        self.blobs.update(package.sha256 for package in locked.all_files)
        if locked.base:
            self.image(locked.base.digest)

    def project(self, folder: Path) -> None:
        with suppress(InputError):  # a lock that cannot be read builds nothing
            for locked in lockfile.read(folder):
                self.environment(locked)
                if image := build.cached(locked, self.cache):
                    self.image(image.digest, unpacked=True)

    def run(self, folder: Path) -> None:
        run = Run(folder)
        receipt = run.receipt
        is_live = receipt.scheduler == "local" and not all(u.state.is_final for u in run.status())
        # A rerun starts where the first attempt did.
        attempts = (unit.attempts[n] for unit in receipt.units for n in (0, -1))
        for inputs in (receipt.inputs, *(attempt.inputs for attempt in attempts)):
            self.blobs.update(blob.sha256 for blob in inputs.values())
        for locked in receipt.locks:
            self.environment(locked)
        for digest in {unit.image for unit in receipt.units}:
            self.image(digest, unpacked=is_live)


def trim(cache: Cache, keep_projects: bool, dry_run: bool) -> int:
    """Gives the bytes that were freed, or would be."""
    with cache.in_use(alone=True):
        needs = _Needs(cache)
        for folder in cache.enrolled("runs", receipt.FILE):
            needs.run(folder)
        for folder in cache.enrolled("projects", lockfile.FILE) if keep_projects else ():
            needs.project(folder)
        freed = 0
        for path in list(_unneeded(cache, needs)):
            freed += _size(path)
            if not dry_run:
                # Moved first, so that no half of a folder is ever taken for the whole.
                with cache.workspace() as aside:
                    path.rename(aside / path.name)
        return freed


def _unneeded(cache: Cache, needs: _Needs) -> Iterator[Path]:
    yield from (path for path in cache.root.glob("blobs/*") if path.name not in needs.blobs)
    yield from (path for path in cache.root.glob("roots/*") if path.name not in needs.roots)
    # A running job's bubblewrap is among the tools.
    yield from (path for path in cache.root.glob("tools/*") if not any(path.glob("*/*/bin/bwrap")))
    yield from (path for name in _PASSING if (path := cache.root / name).exists())


def _size(path: Path) -> int:
    inside = (Path(folder, name) for folder, _, names in os.walk(path) for name in names)
    return sum(each.lstat().st_size for each in (path, *inside))
