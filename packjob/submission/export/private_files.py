"""Find the private files in a run's inputs, which no export may hold.

Data is usually ignored by git too, so a match in the user's global ignore file is not enough.
"""

import os
import tarfile
from collections.abc import Iterator
from pathlib import Path, PurePath

from packjob import git
from packjob.spec import paths
from packjob.store.selection import ignores, token_files

REMEDY = (
    "Your global git settings ignore it. Pass --no-inputs, or move it out of the input and submit "
    "again. If it is data, let others read it (`chmod go+r`), and ignore it in the project's "
    ".gitignore in place of your global file."
)

_DATA = {".csv", ".tsv", ".jsonl", ".ndjson", ".dat", ".out", ".log", ".fasta", ".fa", ".xyz"}


def in_input(project: Path, path: str, archive: Path) -> Iterator[str]:
    """Yield the names of the input's files that git ignores globally and that look private.

    Such a file is readable only by its owner, or else is a short text that is no known kind of
    data and that a pattern matches by the file's own name.
    """
    patterns, top = ignores.global_patterns(project), git.top(project)
    source = project / os.path.expanduser(path)  # noqa: PTH111 (pathlib's raises on ~nobody)
    if not patterns.patterns:
        return
    with tarfile.open(archive, encoding="utf-8") as tar:
        for member in (member for member in tar if member.isfile()):
            file = source / os.path.relpath(member.name, paths.place(path))
            both = (Path(os.path.normpath(file)), Path(os.path.realpath(file)))
            names = [p.relative_to(top if p.is_relative_to(top) else p.anchor) for p in both]
            if not (ignored := [name for name in names if patterns.match_file(name)]):
                continue
            is_small = member.size <= token_files.MAX_BYTES
            try:
                is_private = not file.stat().st_mode & 0o044
            except OSError:  # it is gone, and the archive has not kept its mode
                is_private = is_small
            in_folder = member.name != paths.place(path)
            by_name = any(not patterns.match_file(f"{name.parent}/") for name in ignored)
            if is_private or (is_small and in_folder and by_name and _is_text(tar, member)):
                yield member.name


def _is_text(tar: tarfile.TarFile, member: tarfile.TarInfo) -> bool:
    file = None if PurePath(member.name).suffix in _DATA else tar.extractfile(member)
    content = file.read() if file else b""
    return bool(content) and b"\0" not in content
