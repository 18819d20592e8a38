"""Unpack an image on this machine. Each layer is unpacked once, and images link to its files."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from packjob import parallel, progress, records
from packjob.build.archives import entries, overlay, unpack
from packjob.build.image.build import split_at_base
from packjob.store import layout
from packjob.store.cache import Blob, Cache
from packjob.store.oci import Image


def of(image: Image, cache: Cache) -> Path:
    def fill(folder: Path) -> None:
        for part in reversed(_unpacked(parts(image, cache), cache)):
            _link(os.fspath(part), os.fspath(folder))

    return cache.folder(layout.ROOTS, image.config.sha256, fill)


def parts(image: Image, cache: Cache) -> dict[str, list[Blob]]:
    """Return the layers that are unpacked together, by the name of their folder in the cache.

    A base's layers form one part, because they may delete each other's files.
    """
    base, added = split_at_base(image, cache)
    groups = [base, *([layer] for layer in added)]
    return {records.fingerprint(group): group for group in groups if group}


def _unpacked(parts: dict[str, list[Blob]], cache: Cache) -> list[Path]:
    folders = {name: cache.root / layout.UNPACKED / name for name in parts}
    if missing := [name for name, folder in folders.items() if not folder.exists()]:
        missing.sort(key=lambda name: -sum(layer.size for layer in parts[name]))
        with progress.step(f"Unpacking {progress.counted(len(missing), 'layer')}") as meter:

            def add(name: str) -> None:
                cache.folder(
                    layout.UNPACKED, name, lambda to: _write(parts[name], to, cache, meter)
                )

            parallel.each(add, missing, parallel.workers())
    return list(folders.values())


def _write(layers: Sequence[Blob], folder: Path, cache: Cache, meter: progress.Meter) -> None:
    for layer in layers:
        for _ in meter.watch(layer.sha256[:12], cache.read(layer), layer.size):
            pass  # checks the hash before any of it is trusted
    # Python 3.6 accepts bytecode only if its source has the time that the layer gave it.
    unpack.write(overlay.merged(cache, layers), folder, entries.MTIME)


def _link(source: str, target: str) -> None:
    """Add a lower layer's files to a folder, except where a higher layer has put something."""
    with os.scandir(target) as listing:
        is_folder = {each.name: each.is_dir(follow_symlinks=False) for each in listing}
    with os.scandir(source) as listing:
        for entry in listing:
            path = f"{target}/{entry.name}"
            if entry.name not in is_folder:
                _add(entry, path)
            if entry.is_dir(follow_symlinks=False) and is_folder.get(entry.name, True):
                _link(entry.path, path)


def _add(entry: os.DirEntry[str], path: str) -> None:
    if entry.is_dir(follow_symlinks=False):
        Path(path).mkdir()
        Path(path).chmod(0o755)
        return
    try:
        os.link(entry.path, path, follow_symlinks=False)
    except OSError:  # AFS and BeeGFS have no hard links between folders
        shutil.copy2(entry.path, path, follow_symlinks=False)
