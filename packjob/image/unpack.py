"""An image as a folder."""

import gzip
import os
import shutil
import stat
import tarfile
from collections.abc import Iterable
from pathlib import Path

from packjob import progress
from packjob.image import entries
from packjob.image.entries import Entry, File, Folder, Link
from packjob.image.oci import Image
from packjob.store.cache import Blob, Cache


def root(cache: Cache, image: Image) -> Path:
    def fill(folder: Path) -> None:
        with progress.step("Unpacking the image") as meter:
            for layer in image.layers:
                _apply(cache, layer, folder, meter)

    return cache.folder("roots", image.config.sha256, fill)


def _apply(cache: Cache, layer: Blob, folder: Path, meter: progress.Meter) -> None:
    for _ in meter.watch(layer.sha256[:12], cache.read(layer), layer.size):
        pass  # checks the hash before any of it is trusted
    with (
        gzip.open(cache.path(layer.sha256)) as plain,
        tarfile.open(mode="r:", fileobj=plain, encoding="utf-8") as tar,
    ):
        write(entries.from_tar(tar), folder)


def write(layer: Iterable[Entry], folder: Path) -> None:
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
