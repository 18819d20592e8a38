"""Archive a project's code, so that the archive's bytes depend only on the files' content."""

import gzip
import heapq
import os
import tarfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from packjob import progress
from packjob.errors import InputError
from packjob.spec import paths
from packjob.store.cache import Blob, Cache, chunks
from packjob.store.selection import git_changes
from packjob.store.selection.walk import Selection
from packjob.store.tars import MTIME, Member, tar

MAX_BYTES = 100 << 20
MAX_FILES = 50_000

_REMEDY = (
    "List data that the job needs under `inputs:` (sent once) or `mounts:` (already on the "
    "cluster) in packjob.yaml, and the rest in {}/.packjobignore."
)


@dataclass(frozen=True)
class Snapshot:
    code: Blob  # a .tar.gz
    is_dirty: bool | None  # whether it differs from git's commit; None if there is none
    changes: git_changes.Changes | None = None


def take(cache: Cache, project: Path, inputs: Sequence[str]) -> Snapshot:
    members = _members(selection := _selection(project.resolve(), inputs))
    draft = cache.scratch() / "code.tar.gz"
    with draft.open("wb") as file, gzip.GzipFile("", "wb", 6, file, mtime=0) as packed:
        packed.writelines(tar(members))
    withheld = {*selection.excluded, *selection.secrets}
    changes = git_changes.find(selection.folder, [member.path for member in members], withheld)
    return Snapshot(cache.add([draft.read_bytes()]), changes.is_dirty if changes else None, changes)


def with_file(code: Blob, name: str, path: Path, cache: Cache) -> Blob:
    """Return a snapshot with one more file. That may be large, so it is compressed only lightly."""
    with cache.workspace() as folder:
        with (
            (draft := folder / "code.tar.gz").open("wb") as file,
            writer(file, level=1) as joined,
            path.open("rb") as content,
        ):
            copy_members(code, cache, joined)
            member = tarfile.TarInfo(name)
            member.size, member.mtime = path.stat().st_size, MTIME
            joined.addfile(member, content)
        with draft.open("rb") as written:
            return cache.add(chunks(written))


@contextmanager
def writer(file: BinaryIO, level: int = 6) -> Iterator[tarfile.TarFile]:
    """Open a new snapshot. Its gzip header holds no name and no time."""
    with (
        gzip.GzipFile("", "wb", level, file, mtime=0) as packed,
        tarfile.open(fileobj=packed, mode="w", encoding="utf-8") as archive,
    ):
        yield archive


def copy_members(
    code: Blob, cache: Cache, into: tarfile.TarFile, keeps: Callable[[str], bool] = lambda _: True
) -> None:
    with tarfile.open(cache.path(code.sha256), encoding="utf-8") as archive:
        for member in archive:
            if keeps(member.name):
                into.addfile(member, archive.extractfile(member) if member.isfile() else None)


def code(cache: Cache, project: Path, inputs: Sequence[str]) -> Blob:
    return take(cache, project, inputs).code


def select(project: Path, inputs: Sequence[str], asks_git: bool = True) -> list[Member]:
    return _members(_selection(project, inputs, asks_git))


def _selection(project: Path, inputs: Sequence[str], asks_git: bool = True) -> Selection:
    return Selection(project, {project / paths.place(path) for path in inputs}, asks_git)


def _members(selection: Selection) -> list[Member]:
    project = selection.folder
    members: list[Member] = []
    for path in selection:
        name = path.relative_to(project).as_posix()
        members.append(Member(name, path))
        if path.is_symlink() and not Path(os.path.realpath(path)).is_relative_to(project):
            progress.say(
                f"{name} is a link out of the project: the job sees what it points at only "
                "if that is listed under `inputs:` or `mounts:`."
            )
        if len(members) > MAX_FILES:
            raise InputError(
                f"{project} has more than {MAX_FILES} files, the limit for its code; the limit "
                f"was reached in {name.split('/')[0]}. {_REMEDY.format(project)}"
            )
    for path in selection.secrets:
        progress.say(
            f"{path.relative_to(project)} may hold a secret, so it is not sent with the code. "
            "Pass a token with `secrets:`, or name a file that the job needs under `inputs:`."
        )
    sizes = [(m.path.lstat().st_size, m.name) for m in members if not m.path.is_dir()]
    if (total := sum(size for size, _ in sizes)) > MAX_BYTES:
        largest = "".join(f"\n  {progress.size(s):>9}  {n}" for s, n in heapq.nlargest(5, sizes))
        raise InputError(
            f"the files in {project} come to {progress.size(total)}, and the limit for code is "
            f"{progress.size(MAX_BYTES)}. The largest:{largest}\n{_REMEDY.format(project)}"
        )
    return members
