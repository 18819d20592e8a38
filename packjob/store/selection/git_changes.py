"""Compare the code that is sent with the commit that is checked out."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path

from packjob import git

_SHA1_DIGITS = 40


def is_dirty(folder: Path, sent: Sequence[Path], withheld: Collection[Path]) -> bool | None:
    """Return whether they differ, or None without a commit. `withheld` files are not compared.

    The content is compared, because `git status` overlooks a file that is marked as unchanged.
    """
    if not (commit := git.commit(folder)):
        return None
    committed = _with_submodules(folder, commit)
    files = {path for path in sent if path.is_symlink() or not path.is_dir()}
    if files - committed.keys():
        return True
    absent = committed.keys() - files
    if any(not any(each in withheld for each in (path, *path.parents)) for path in absent):
        return True
    if git.records_modes(folder) and any(_mode(path) != committed[path].mode for path in files):
        return True
    # git may convert such a file when it commits it, as with line ends and Git LFS.
    differing = defaultdict(list)
    for path in files:
        if not _has_object_id(path, committed[path].id):
            if path.is_symlink():
                return True
            differing[git.top(path.parent)].append(path)
    return any(
        git.object_ids(top, paths) != [committed[path].id for path in paths]
        for top, paths in differing.items()
    )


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
