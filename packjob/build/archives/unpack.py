"""Write entries and images to folders, and read folders as entries."""

import os
import posixpath
import shutil
import stat
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from packjob import progress
from packjob.build.archives import entries, overlay, sdist
from packjob.build.archives.entries import Entry, File, Folder, Link
from packjob.store.cache import Cache, chunks
from packjob.store.oci import Image
from packjob.store.selection import walk


def root(cache: Cache, image: Image) -> Path:
    return cache.folder("roots", image.config.sha256, lambda folder: _fill(cache, image, folder))


@contextmanager
def borrowed_root(cache: Cache, image: Image, keep: Callable[[], bool]) -> Iterator[Path]:
    """Yield an unpacked image. A new one goes into the cache only if `keep` says so at the end."""
    if (cached := cache.root / "roots" / image.config.sha256).exists():
        yield cached
        return
    with cache.workspace() as scratch:
        (folder := scratch / "root").mkdir(0o700)
        _fill(cache, image, folder)
        yield folder
        if keep():
            cache.folder("roots", image.config.sha256, folder.replace)


def _fill(cache: Cache, image: Image, folder: Path) -> None:
    with progress.step("Unpacking the image") as meter:
        for layer in image.layers:
            for _ in meter.watch(layer.sha256[:12], cache.read(layer), layer.size):
                pass  # checks the hash before any of it is trusted
        # Python 3.6 accepts bytecode only if its source has the time that the layer gave it.
        write(overlay.merged(cache, image.layers), folder, entries.MTIME)


def extract_snapshot(snapshot: Iterable[bytes], folder: Path) -> None:
    """Extract a snapshot into a new folder, giving everything the same modification time."""
    folder.mkdir()
    walk.mark_as_snapshot(folder)
    with tempfile.NamedTemporaryFile(dir=folder.parent) as archive:
        archive.writelines(snapshot)
        archive.flush()
        write(sdist.read(Path(archive.name)), folder)
    for path in (folder, *folder.rglob("*")):
        os.utime(path, (entries.MTIME, entries.MTIME), follow_symlinks=False)


def read(path: Path, name: str) -> Iterator[Entry]:
    """Yield the files at a path in sorted order, as entries under `name`."""
    status = path.lstat()
    if stat.S_ISLNK(status.st_mode):
        yield Link(name, os.readlink(path))  # noqa: PTH115 (pathlib's would tidy the target)
    elif stat.S_ISDIR(status.st_mode):
        yield Folder(name)
        for child in sorted(path.iterdir(), key=os.fsencode):
            inner = os.fsencode(child.name).decode("utf-8", "surrogateescape")
            yield from read(child, posixpath.join(name, inner))
    elif stat.S_ISREG(status.st_mode):
        with path.open("rb") as file:
            yield File(name, status.st_size, chunks(file), entries.plain_mode(status.st_mode))


def write(layer: Iterable[Entry], folder: Path, mtime: int | None = None) -> None:
    """Write entries into a folder. Each one's parents are first made real folders, never links."""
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
