"""Entries and images as folders."""

import os
import shutil
import stat
from collections.abc import Iterable
from pathlib import Path

from packjob import progress
from packjob.archives import entries, overlay
from packjob.archives.entries import Entry, File, Folder, Link
from packjob.store.cache import Cache
from packjob.store.oci import Image


def root(cache: Cache, image: Image) -> Path:
    def fill(folder: Path) -> None:
        with progress.step("Unpacking the image") as meter:
            for layer in image.layers:
                for _ in meter.watch(layer.sha256[:12], cache.read(layer), layer.size):
                    pass  # checks the hash before any of it is trusted
            write(overlay.merged(cache, image), folder)

    return cache.folder("roots", image.config.sha256, fill)


def write(layer: Iterable[Entry], folder: Path, mtime: int | None = None) -> None:
    """Lay entries over a folder. Each one's parents are made real folders first, never links."""
    top = os.fsencode(folder)
    for entry in entries.as_tree(layer):
        path = Path(os.fsdecode(top + b"/" + entry.path.encode("utf-8", "surrogateescape")))
        if os.path.lexists(path):
            if not stat.S_ISDIR(path.lstat().st_mode):
                path.unlink()
            elif not isinstance(entry, Folder):
                shutil.rmtree(path)
        match entry:
            case Folder():
                path.mkdir(exist_ok=True)
                path.chmod(0o755)
            case Link():
                path.symlink_to(entry.target)
            case File():
                with path.open("xb") as file:
                    file.writelines(entry.content)
                path.chmod(entries.plain_mode(entry.mode))
                if mtime is not None:
                    os.utime(path, (mtime, mtime))
