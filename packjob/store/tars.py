"""Write files as a tar stream that has no owners and the same bytes on every machine."""

import os
import tarfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from packjob.errors import PackjobError
from packjob.store.cache import CHUNK

MAX_DEPTH = 100
MTIME = 946684800  # 2000-01-01; a job may zip its own code, and zip has no dates before 1980


@dataclass(frozen=True)
class Member:
    name: str
    path: Path


def tar(members: Iterable[Member], keeps_times: bool = False) -> Iterator[bytes]:
    """Yield the archive. With `keeps_times`, members keep their modification times and modes."""
    for member in members:
        info = tarfile.TarInfo(member.name)
        info.mtime, info.mode = MTIME, 0o755
        if member.path.is_symlink():
            info.type, info.linkname = tarfile.SYMTYPE, _target(member)
        elif member.path.is_dir():
            info.type = tarfile.DIRTYPE
        else:
            stat = member.path.stat()
            info.size, info.mode = stat.st_size, 0o755 if stat.st_mode & 0o100 else 0o644
        if keeps_times:
            stat = member.path.lstat()
            info.mtime, info.mode = stat.st_mtime, stat.st_mode & 0o777
        yield info.tobuf(tarfile.PAX_FORMAT, "utf-8", "surrogateescape")
        if info.size:
            yield from _content(member.path, info.size)
    yield bytes(2 * tarfile.BLOCKSIZE)


def _target(link: Member) -> str:
    """Return a link's target, made relative if it is an absolute path into the project."""
    target = link.path.readlink()
    project = link.path.parents[link.name.count("/")]
    inside = target.is_relative_to(project)
    return os.path.relpath(target, link.path.parent) if inside else str(target)


def _content(path: Path, size: int) -> Iterator[bytes]:
    with path.open("rb") as file:
        while left := size - file.tell():
            if not (chunk := file.read(min(left, CHUNK))):
                raise PackjobError(f"{path}: it shrank while it was being read. Try again.")
            yield chunk
    yield bytes(-size % tarfile.BLOCKSIZE)
