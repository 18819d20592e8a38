"""Hold a snapshot in memory, so that its files can be exchanged."""

import hashlib
import io
import os
import tarfile
from dataclasses import dataclass
from pathlib import PurePosixPath

from packjob import git
from packjob.store import snapshot
from packjob.store.cache import Blob, Cache
from packjob.store.tars import MTIME


@dataclass(frozen=True)
class File:
    mode: str  # as git writes it
    content: bytes  # of a link, its target

    def __str__(self) -> str:
        digest = hashlib.sha256(self.content).hexdigest()
        return f"{digest} executable" if self.mode == git.EXECUTABLE else digest


Files = dict[str, File]

_FOLDER = File("040000", b"")


def read(code: Blob, cache: Cache) -> tuple[Files, set[str]]:
    """Return the files and links, and the folders."""
    files, folders = {}, set()
    with tarfile.open(cache.path(code.sha256), encoding="utf-8") as archive:
        for member in archive:
            if member.issym():
                files[member.name] = File(git.LINK, os.fsencode(member.linkname))
            elif member.isdir():
                folders.add(member.name)
            elif content := archive.extractfile(member):
                mode = git.EXECUTABLE if member.mode & 0o100 else git.PLAIN
                files[member.name] = File(mode, content.read())
    return files, folders


def write(files: Files, folders: set[str], cache: Cache) -> Blob:
    parents = {str(parent) for name in files for parent in PurePosixPath(name).parents[:-1]}
    with snapshot.writer(packed := io.BytesIO()) as archive:
        for name, file in sorted(
            (dict.fromkeys(folders, _FOLDER) | files | dict.fromkeys(parents, _FOLDER)).items()
        ):
            member = tarfile.TarInfo(name)
            member.mtime, member.mode = MTIME, 0o644 if file.mode == git.PLAIN else 0o755
            if file == _FOLDER:
                member.type = tarfile.DIRTYPE
            elif file.mode == git.LINK:
                member.type, member.linkname = tarfile.SYMTYPE, os.fsdecode(file.content)
            else:
                member.size = len(file.content)
            archive.addfile(member, io.BytesIO(file.content))
    return cache.add([packed.getvalue()])
