"""Make a job's working folder from its archives. Nothing is written outside that folder."""

from __future__ import annotations

import hashlib
import os
import shutil
import stat
import tarfile
import zlib
from contextlib import suppress
from pathlib import Path
from typing import IO, BinaryIO, cast

from .. import files
from ..errors import SetupError
from ..protocol import HOME, JOB, WORK
from ..task import Archive, Task
from . import received

_CHUNK = 1 << 20


def make(task: Task, submitted: Path, scratch: Path) -> None:
    """Unpack the code and the inputs into a new working folder."""
    for mount in files.mount_points():
        if {scratch / JOB, scratch / HOME} & {mount, *mount.parents}:
            raise SetupError(
                f"the mount {mount} lies in the job's own folders. Give it another target, such "
                "as /data."
            )
    (work := scratch / WORK).mkdir(parents=True)
    for archive in task.archives:
        if archive.replaces:
            files.remove(place(work, archive.replaces))
        links = _unpack_checked(archive, submitted / archive.file, work)
        if archive is task.archives[0]:  # the code
            for link in links:
                _redirect_dangling(link, scratch, task.mounts)
            if task.receives:  # before any checkpoint, which replaces what is at its path
                _copy_received(received.find(submitted, scratch), work)
    for name in task.downloads:
        files.remove(link := place(work, name))
        link.symlink_to(submitted / name)


def place(folder: Path, name: str) -> Path:
    """Make the parents of a name in a folder, and return its path.

    A parent that is a link out of the folder is replaced.
    """
    if Path(name).is_absolute() or ".." in Path(name).parts:
        raise SetupError(f"{name} would be written outside the working folder")
    return _make_folders(folder, Path(name).parent) / Path(name).name


def unpack(tar: tarfile.TarFile, folder: Path, title: str) -> list[Path]:
    """Extract an archive with its times and modes, and return its links. No file is replaced."""
    tar.extraction_filter = lambda member, _path: member  # the user's links arrive as they are
    folders, links, made = {}, [], {folder}
    for member in tar:
        member.uid, member.gid = os.getuid(), os.getgid()
        if (path := folder / member.name).parent not in made or path.name == "..":
            made.add((path := place(folder, member.name)).parent)
        if member.isdir():
            made.add(inner := _make_folders(folder, path.relative_to(folder)))
            folders[inner] = member
        elif not os.path.lexists(path):
            if member.islnk():
                files.link_or_copy(place(folder, member.linkname), path)
            else:
                tar.extract(member, folder, numeric_owner=True)
            links += [path] * member.issym()
        elif member.islnk() or not _is_same(tar, member, path):
            raise SetupError(
                f"{title} would replace {member.name}, which the project or another input has. "
                "List that file in .packjobignore, or name a narrower input."
            )
    for inner, member in folders.items():
        inner.chmod(member.mode | stat.S_IRWXU)
        os.utime(inner, (member.mtime, member.mtime))
    return links


def unchanged(task: Task, submitted: Path, scratch: Path, paths: set[str]) -> set[str]:
    """Return those of some paths in the scratch folder that still hold what an archive has."""
    same = set()
    for archive in task.archives if paths else ():
        # If the archive cannot be read, the files count as changed and are kept.
        with suppress(OSError, tarfile.TarError), tarfile.open(submitted / archive.file) as tar:
            for member in tar:
                path = os.path.normpath(f"{WORK}/{member.name}")
                if path in paths and _is_same(tar, member, scratch / path):
                    same.add(path)
    return same


def _unpack_checked(archive: Archive, path: Path, work: Path) -> list[Path]:
    """Unpack an archive and check its hash in one pass, before the job can see any of it."""
    with path.open("rb") as file:
        reader, links, failure = _HashingReader(file), [], None
        try:
            with tarfile.open(fileobj=cast(BinaryIO, reader), mode="r|*", bufsize=64 << 10) as tar:
                links = unpack(tar, work, archive.title)
        except (tarfile.TarError, EOFError, zlib.error, SetupError) as error:
            failure = error
        if reader.finish() != archive.sha256:
            raise SetupError(
                f"{archive.title} is damaged: its copy does not have the sha256 {archive.sha256}. "
                "Remove the file of that name from blobs/ in the site's store and in packjob's "
                "cache, and submit again."
            )
    if failure:
        raise SetupError(str(failure))
    return links


def _copy_received(source: Path, work: Path) -> None:
    """Copy the files of earlier steps. They are hard links, so the job must not write to them."""
    for name, date in received.dates(source).items():
        if (source / name).is_dir():
            _make_folders(work, Path(name))
        elif os.path.lexists(path := place(work, name)):
            raise SetupError(
                f"an earlier step's {name} would replace the file that the project or another step "
                "has there. Leave that file out of the step's `code`, or name a narrower input."
            )
        else:
            shutil.copy(source / name, path)
            os.utime(path, (date, date))


def _make_folders(folder: Path, inner: Path) -> Path:
    """Make a folder within another, and return its real path."""
    path = folder
    for part in inner.parts:
        path, real = path / part, Path(os.path.realpath(path / part))
        if path.is_symlink() and folder not in (real, *real.parents):
            path.unlink()
        else:
            path = real
        if path.exists() and not path.is_dir():
            raise SetupError(f"{inner} is a file in the project, and a folder in an input")
        path.mkdir(parents=True, exist_ok=True)
    return path


def _is_same(tar: tarfile.TarFile, member: tarfile.TarInfo, path: Path) -> bool:
    """Return whether a file has a member's content. Inputs may overlap, as data/ and data/a do."""
    if not (member.isfile() or member.islnk()) or path.is_symlink() or not path.is_file():
        return False
    content = cast(IO[bytes], tar.extractfile(member))
    with path.open("rb") as file:
        pieces = iter(lambda: content.read(_CHUNK), b"")
        return all(piece == file.read(len(piece)) for piece in pieces) and not file.read(1)


def _redirect_dangling(link: Path, scratch: Path, mounts: list[str]) -> None:
    """Point a dangling link at a folder whose files are outputs, so no write through it is lost."""
    real = Path(os.path.realpath(link))
    if not real.exists() and not {scratch, *map(Path, mounts)} & {real, *real.parents}:
        link.unlink()
        link.symlink_to((scratch / WORK).parent / real.relative_to("/"))


class _HashingReader:
    def __init__(self, file: BinaryIO) -> None:
        self._file, self._hasher = file, hashlib.sha256()

    def read(self, size: int) -> bytes:
        self._hasher.update(data := self._file.read(size))
        return data

    def finish(self) -> str:
        while self.read(_CHUNK):
            pass
        return self._hasher.hexdigest()
