"""Write entries to folders, and read folders as entries."""

import os
import posixpath
import shutil
import stat
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from packjob.build.archives import entries, sdist
from packjob.build.archives.entries import Entry, File, Folder, Link
from packjob.store.cache import chunks
from packjob.store.selection import walk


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
