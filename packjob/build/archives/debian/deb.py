"""Read a Debian package's files, without its manuals and translations."""

import re
import tarfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO, cast

from debian.arfile import ArError, ArFile

from packjob.build.archives import entries
from packjob.build.archives.entries import BadArchiveError, Entry, File, Folder

# Copyright files stay: an image that is pushed is redistributed.
_UNNEEDED = re.compile(r"usr/share/(?:(?:man|info|locale|lintian)/|doc/[^/]+/(?!copyright$))")
# The root's /bin, /lib and the rest are links into /usr.
_UNMERGED = re.compile(r"(?:bin|sbin|lib|lib64)/")


def read(archive: Path) -> Iterator[Entry]:
    for entry in _part(archive, "data"):
        path = f"usr/{entry.path}" if _UNMERGED.match(entry.path) else entry.path
        if _UNNEEDED.match(path):
            continue
        if isinstance(entry, Folder):
            yield Folder(path, 0o1777 if entry.mode & 0o1000 else 0o755)
        elif isinstance(entry, File):
            yield replace(entry, path=path, mode=entries.plain_mode(entry.mode))
        else:
            yield replace(entry, path=path)


def read_part(archive: Path, paths: Sequence[str]) -> Iterator[Entry]:
    """Yield only the paths, and stop once all are read.

    A folder ends in a slash, and "A as B" moves a file.
    """
    folders = tuple(path for path in paths if path.endswith("/"))
    pairs = (path.split(" as ") for path in paths if path not in folders)
    waiting = {pair[0]: entries.clean(pair[-1]) for pair in pairs}
    for entry in read(archive):
        if entry.path in waiting:
            yield replace(entry, path=waiting.pop(entry.path))
        elif entry.path.startswith(folders):
            yield entry
        if not waiting and not folders:
            return


def install_script(archive: Path) -> str:
    for entry in _part(archive, "control"):
        if entry.path == "postinst" and isinstance(entry, File):
            return b"".join(entry.content).decode(errors="replace")
    return ""


def _part(archive: Path, name: str) -> Iterator[Entry]:
    with archive.open("rb") as file:
        try:
            parts = [part for part in ArFile(fileobj=file) if part.name.startswith(f"{name}.tar")]
        except (ArError, OSError, ValueError) as error:
            raise BadArchiveError(f"it is not a whole .deb ({error})") from None
        if not parts:
            raise BadArchiveError(f"it has no {name}.tar")
        with tarfile.open(mode="r|*", fileobj=cast(BinaryIO, parts[0]), encoding="utf-8") as tar:
            yield from entries.from_tar(tar)
