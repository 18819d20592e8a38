"""Compare the code that is sent with the commit that is checked out."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

from packjob import git

_SHA1_DIGITS = 40


@dataclass(frozen=True)
class Changes:
    commit: str
    edited: set[Path]
    deleted: set[Path]
    new: set[Path]

    @property
    def is_dirty(self) -> bool:
        return bool(self.edited or self.deleted or self.new)


def find(folder: Path, sent: Sequence[Path], withheld: Collection[Path]) -> Changes | None:
    """Return how they differ, or None without a commit. `withheld` files are not compared.

    The content is compared, because `git status` overlooks a file that is marked as unchanged.
    """
    if not (commit := git.commit(folder)):
        return None
    committed = _with_submodules(folder, commit)
    files = {path for path in sent if path.is_symlink() or not path.is_dir()}
    absent = committed.keys() - files
    deleted = {path for path in absent if not any(p in withheld for p in (path, *path.parents))}
    edited = _edited(folder, {path: committed[path] for path in files & committed.keys()})
    return Changes(commit, edited, deleted, files - committed.keys())


def _edited(folder: Path, committed: dict[Path, git.Entry]) -> set[Path]:
    has_modes, edited = git.records_modes(folder), set()
    # git may convert such a file when it commits it, as with line ends and Git LFS.
    differing = defaultdict(list)
    for path, entry in committed.items():
        if has_modes and _mode(path) != entry.mode:
            edited.add(path)
        elif not _has_object_id(path, entry.id):
            if path.is_symlink():
                edited.add(path)
            else:
                differing[git.top(path.parent)].append(path)
    for top, paths in differing.items():
        ids = zip_longest(paths, git.object_ids(top, paths))
        edited.update(path for path, found in ids if found != committed[path].id)
    return edited


def _with_submodules(folder: Path, commit: str) -> dict[Path, git.Entry]:
    """List a commit's files. A submodule that is not checked out has none, as in a new clone."""
    found = {}
    for path, entry in git.committed(folder, commit).items():
        if entry.mode != git.SUBMODULE:
            found[path] = entry
        elif (path / ".git").exists():
            found |= _with_submodules(path, entry.id)
    return found


def _mode(path: Path) -> str:
    if path.is_symlink():
        return git.LINK
    return git.EXECUTABLE if path.stat().st_mode & 0o100 else git.PLAIN


def _has_object_id(path: Path, object_id: str) -> bool:
    content = os.readlink(os.fsencode(path)) if path.is_symlink() else path.read_bytes()  # noqa: PTH115
    algorithm = "sha1" if len(object_id) == _SHA1_DIGITS else "sha256"
    digest = hashlib.new(algorithm, b"blob %d\0%b" % (len(content), content), usedforsecurity=False)
    return digest.hexdigest() == object_id
