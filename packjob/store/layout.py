"""Tell packjob's paths in the cache folder from any files that the user keeps there.

A folder with an ordinary name, like blobs/ or tools/, may also be the user's, so packjob owns only
the entries in it that are named by a hash. Everything else is in a folder named packjob-*.
"""

import os
import re
import stat
from contextlib import suppress
from pathlib import Path

BLOBS = "blobs"
# Unpacked layers, and the images whose files are hard links to theirs.
UNPACKED, ROOTS = "unpacked", "roots"
SCRATCH = "packjob-scratch"
# Other programs fill these, under names of their own choice.
CONDA, NIX, UV = "packjob-conda", "packjob-nix", "packjob-uv"

_HASH = re.compile(r"[0-9a-f]{64}")
_OTHERS = stat.S_IRWXG | stat.S_IRWXO


def own_files(folder: Path) -> list[Path]:
    """List the plain files in a folder that are named by a hash."""
    return [Path(each) for each in _hashed(folder) if each.is_file(follow_symlinks=False)]


def own_folders(folder: Path) -> list[Path]:
    """List the folders in a folder that are named by a hash."""
    return [Path(each) for each in _hashed(folder) if each.is_dir(follow_symlinks=False)]


def make_private(blobs: Path) -> None:
    """Hide the blobs from other users. A folder that holds the user's files too keeps its mode."""
    if blobs.is_dir() and blobs.stat().st_mode & _OTHERS:
        own = own_files(blobs)
        for path in [blobs] if len(own) == len(list(blobs.iterdir())) else own:
            with suppress(PermissionError, FileNotFoundError):  # it is another user's, or just gone
                if (mode := stat.S_IMODE(path.stat().st_mode)) & _OTHERS:
                    path.chmod(mode & ~_OTHERS)


def _hashed(folder: Path) -> list[os.DirEntry[str]]:
    if not folder.is_dir():
        return []
    with os.scandir(folder) as entries:
        return [each for each in entries if _HASH.fullmatch(each.name)]
