"""A project's files and a job's inputs, frozen as archives that equal content shares."""

import gzip
import hashlib
import heapq
import os
import tarfile
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from packjob import progress
from packjob.errors import InputError, PackjobError
from packjob.spec import paths
from packjob.store import exclusions
from packjob.store.cache import CHUNK, Blob, Cache
from packjob.store.exclusions import Ignores

MAX_BYTES = 100 << 20
MAX_FILES = 50_000
MAX_DEPTH = 100
MTIME = 946684800  # 2000-01-01; a job may zip its own code, and zip has no dates before 1980
_FINE_TICK_NS, _COARSE_TICK_NS = 20 * 10**6, 2 * 10**9

_REMEDY = (
    "List data that the job needs under `inputs:` (sent once) or `mounts:` (already on the "
    "cluster) in packjob.yaml, and the rest in .packjobignore."
)


@dataclass(frozen=True)
class Member:
    name: str
    path: Path


def code(cache: Cache, project: Path, inputs: Sequence[str]) -> Blob:
    """The project's files as a .tar.gz."""
    project = project.resolve()
    members = select(project, inputs)
    draft = cache.scratch() / "code.tar.gz"
    with draft.open("wb") as file, gzip.GzipFile("", "wb", 6, file, mtime=0) as packed:
        packed.writelines(tar(members))
    return cache.add([draft.read_bytes()])


def select(project: Path, inputs: Sequence[str]) -> list[Member]:
    apart = {project / paths.place(path) for path in inputs}
    members: list[Member] = []
    for path in _code_paths(project, Ignores.above(project), apart, 0):
        name = path.relative_to(project).as_posix()
        members.append(Member(name, path))
        if path.is_symlink() and not Path(os.path.realpath(path)).is_relative_to(project):
            progress.say(
                f"{name} is a link out of the project: the job sees what it points at only "
                "if that is listed under `inputs:` or `mounts:`."
            )
        if len(members) > MAX_FILES:
            raise InputError(
                f"the project has more than {MAX_FILES} files, the limit for its code; the count "
                f"ran out in {name.split('/')[0]}. {_REMEDY}"
            )
    sizes = [(m.path.lstat().st_size, m.name) for m in members if not m.path.is_dir()]
    if (total := sum(size for size, _ in sizes)) > MAX_BYTES:
        largest = "".join(f"\n  {progress.size(s):>9}  {n}" for s, n in heapq.nlargest(5, sizes))
        raise InputError(
            f"the project's files come to {progress.size(total)}, and the limit for its code is "
            f"{progress.size(MAX_BYTES)}. The largest:{largest}\n{_REMEDY}"
        )
    return members


def data(cache: Cache, project: Path, path: str, place: str) -> Blob:
    """One input as a .tar, whatever the ignore files say, with its links followed."""
    source = project / os.path.expanduser(path)  # noqa: PTH111 (pathlib's raises on ~nobody)
    if not source.exists():
        raise InputError(
            f"{place}: {source} does not exist. Mend the path; "
            "or, if it is on the cluster already, list it under `mounts:`."
        )
    return _packed(cache, path, list(_data_members(paths.place(path), source, ())))


def verbatim(cache: Cache, folder: Path, path: str) -> Blob:
    """A path within a folder as a .tar, with its links left as they are."""
    found = [top := folder / path]
    if not top.is_symlink():
        for parent, folders, files in os.walk(top):
            found += [Path(parent, name) for name in folders + files]
    kept = [each for each in sorted(found) if each.is_symlink() or each.is_dir() or each.is_file()]
    return _packed(
        cache, path, [Member(each.relative_to(folder).as_posix(), each) for each in kept]
    )


def _packed(cache: Cache, path: str, members: list[Member]) -> Blob:
    def pack() -> Blob:
        with progress.step(f"Packing the input {path}") as meter:
            return cache.add(meter.watch(path, tar(members), None))

    key = _fingerprint(members)
    return cache.derived("inputs", key, pack) if key else pack()


def _fingerprint(members: list[Member]) -> str | None:
    """Tells without reading them that files are as they were. None if it is too early to tell.

    A program can set a file's date back, but not the time of its last change. That clock ticks
    coarsely, so a second change soon after the first might not show.
    """
    digest, now = hashlib.sha256(), time.time_ns()
    for member in members:
        stat = member.path.lstat()
        tick = _FINE_TICK_NS if stat.st_ctime_ns % 10**9 else _COARSE_TICK_NS
        if now - stat.st_ctime_ns < tick:
            return None
        marks = (member.name, stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
        digest.update(ascii(marks).encode())
    return digest.hexdigest()


def _code_paths(folder: Path, ignores: Ignores, apart: set[Path], depth: int) -> Iterator[Path]:
    if depth > MAX_DEPTH:
        raise InputError(f"{folder}: nested more than {MAX_DEPTH} deep. Add it to .packjobignore.")
    ignores = ignores.entering(folder)
    for path in sorted(folder.iterdir()):
        if path in apart or ignores.cover(path) or exclusions.is_never_code(path):
            continue
        if exclusions.is_secret(path):
            progress.say(f"{path.name} may hold a secret, so it is not sent with the code.")
        elif path.is_symlink() or path.is_file():
            yield path
        elif path.is_dir():
            yield path
            yield from _code_paths(path, ignores, apart, depth + 1)


def _data_members(name: str, path: Path, parents: tuple[Path, ...]) -> Iterator[Member]:
    real = Path(os.path.realpath(path))
    if real in parents or len(parents) > MAX_DEPTH or not (real.is_file() or real.is_dir()):
        raise InputError(
            f"{path}: an input must end in plain files, and this is a loop, a broken link "
            "or a special file. Remove it, or list the other paths one by one."
        )
    yield Member(name, real)
    for child in sorted(real.iterdir()) if real.is_dir() else ():
        yield from _data_members(f"{name}/{child.name}", child, (*parents, real))


def tar(members: Iterable[Member]) -> Iterator[bytes]:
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
        yield info.tobuf(tarfile.PAX_FORMAT, "utf-8", "surrogateescape")
        if info.size:
            yield from _content(member.path, info.size)
    yield bytes(2 * tarfile.BLOCKSIZE)


def _target(link: Member) -> str:
    """An absolute link into the project must point at the job's copy of it."""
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
