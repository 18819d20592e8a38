"""Pack each of a job's inputs as a tar file in the cache."""

import hashlib
import os
import time
from collections.abc import Iterator
from pathlib import Path

from packjob import progress
from packjob.errors import InputError
from packjob.spec import paths
from packjob.store.cache import Blob, Cache
from packjob.store.selection import exclusions
from packjob.store.tars import MAX_DEPTH, Member, tar

_FINE_TICK_NS, _COARSE_TICK_NS = 20 * 10**6, 2 * 10**9


def pack(cache: Cache, project: Path, path: str, place: str, keeps_times: bool = False) -> Blob:
    """Pack one input, following its links. The ignore files do not apply."""
    source = project / os.path.expanduser(path)  # noqa: PTH111 (pathlib's raises on ~nobody)
    if not source.exists():
        raise InputError(
            f"{place}: {source} does not exist. Correct the path; "
            "or, if it is on the cluster already, list it under `mounts:`. "
            "A model on the Hub is written hf://ORG/NAME."
        )
    return _packed(cache, path, list(_data_members(paths.place(path), source, ())), keeps_times)


def pack_output(cache: Cache, folder: Path, path: str, keeps_times: bool = True) -> Blob:
    """Pack a path within a run's folder of outputs, keeping its links as links."""
    found = [top := folder / path]
    if not top.is_symlink():
        for parent, folders, files in os.walk(top):
            found += [Path(parent, name) for name in folders + files]
    kept = [each for each in sorted(found) if each.is_symlink() or each.is_dir() or each.is_file()]
    members = [Member(each.relative_to(folder).as_posix(), each) for each in kept]
    return _packed(cache, path, members, keeps_times)


def _packed(cache: Cache, path: str, members: list[Member], keeps_times: bool) -> Blob:
    def pack() -> Blob:
        with progress.step(f"Packing the input {path}") as meter:
            return cache.add(meter.watch(path, tar(members, keeps_times), None))

    key = _fingerprint(members)
    return cache.derived("inputs", key + "-timed" * keeps_times, pack) if key else pack()


def _fingerprint(members: list[Member]) -> str | None:
    """Return a key that changes when the files do, or None if one has changed too recently.

    A program can set a file's date back, but not the time of its last change. That clock ticks
    coarsely, so a second change soon after the first might not show.
    """
    digest, now = hashlib.sha256(), time.time_ns()
    for member in members:
        stat = member.path.lstat()
        tick = _FINE_TICK_NS if stat.st_ctime_ns % 10**9 else _COARSE_TICK_NS
        if now - stat.st_ctime_ns < tick:
            return None
        fields = (member.name, stat.st_ino, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
        digest.update(ascii(fields).encode())
    return digest.hexdigest()


def _data_members(name: str, path: Path, parents: tuple[Path, ...]) -> Iterator[Member]:
    real = Path(os.path.realpath(path))
    if real in parents or len(parents) > MAX_DEPTH or not (real.is_file() or real.is_dir()):
        raise InputError(
            f"{path}: it is a loop of links, a broken link or a special file, which an input "
            "cannot hold. Remove it, or list the other paths one by one."
        )
    yield Member(name, real)
    for child in sorted(real.iterdir()) if real.is_dir() else ():
        names = [child, *([Path(os.path.realpath(child))] if child.is_symlink() else [])]
        if any(map(exclusions.has_secret_name, names)) and not child.is_dir():
            progress.say(
                f"{name}/{child.name} may hold a secret, so it is not sent. If the job needs it, "
                "list that file itself under `inputs:`."
            )
            continue
        yield from _data_members(f"{name}/{child.name}", child, (*parents, real))
