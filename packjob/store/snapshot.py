"""A project's code, frozen as an archive that depends only on its content."""

import gzip
import heapq
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from packjob import progress
from packjob.errors import InputError
from packjob.spec import paths
from packjob.store import exclusions
from packjob.store.cache import Blob, Cache
from packjob.store.exclusions import Ignores
from packjob.store.tars import MAX_DEPTH, Member, tar

MAX_BYTES = 100 << 20
MAX_FILES = 50_000

_REMEDY = (
    "List data that the job needs under `inputs:` (sent once) or `mounts:` (already on the "
    "cluster) in packjob.yaml, and the rest in .packjobignore."
)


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
