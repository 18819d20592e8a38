"""The entries of a layer: files, folders and links with no owner, time or umask."""

import csv
import gzip
import lzma
import posixpath
import struct
import tarfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Self

import zstandard
from isal import isal_zlib

from packjob.agent.protocol import PREFIX as ABSOLUTE_PREFIX
from packjob.errors import InputError
from packjob.store.cache import chunks

PREFIX = ABSOLUTE_PREFIX.lstrip("/")
CA_BUNDLE = "etc/ssl/certs/ca-certificates.crt"
MTIME = 315619200  # 1980-01-02, a date that zip can hold in every time zone
DISK_BLOCK = 4096


class BadArchiveError(Exception):
    """Reports an archive that is damaged, or has something that an image must not contain."""


# What reading a damaged archive raises.
READ_ERRORS = (
    *(BadArchiveError, tarfile.TarError, zipfile.BadZipFile, gzip.BadGzipFile, struct.error),
    *(lzma.LZMAError, zlib.error, isal_zlib.error, zstandard.ZstdError, EOFError, UnicodeError),
    csv.Error,
)
_FOR_A_PACKAGE = "Pin another version, and tell the package's authors."


def unusable(thing: str, error: Exception, remedy: str = _FOR_A_PACKAGE) -> InputError:
    return InputError(f"{thing} cannot be used: {error}. {remedy}")


@contextmanager
def explain_errors(thing: str, remedy: str = _FOR_A_PACKAGE) -> Iterator[None]:
    """Report archive errors in the block as errors in `thing`."""
    try:
        yield
    except READ_ERRORS as error:
        raise unusable(thing, error, remedy) from None


@dataclass(frozen=True)
class Folder:
    path: str
    mode: int = 0o755


@dataclass(frozen=True)
class Link:
    path: str
    target: str
    twin: str | None = field(default=None, compare=False)  # for a hard link, its file's path

    @classmethod
    def hard(cls, path: str, twin: str) -> Self:
        """Return the symbolic link that stands for a hard one."""
        return cls(path, posixpath.relpath(f"/{twin}", f"/{posixpath.dirname(path)}"), twin)


@dataclass(frozen=True)
class File:
    path: str
    size: int
    content: Iterable[bytes]  # to be read once, before the next entry is asked for
    mode: int = 0o644

    @classmethod
    def from_bytes(cls, path: str, data: bytes, mode: int = 0o644) -> Self:
        return cls(path, len(data), [data], mode)


Entry = Folder | Link | File


def size_on_disk(entry: Entry) -> int:
    if isinstance(entry, File):
        return entry.size + -entry.size % DISK_BLOCK
    return DISK_BLOCK if isinstance(entry, Folder) else 0


def clean(name: str) -> str:
    """Normalize an archive member's name, and refuse one outside the archive's root."""
    if name.startswith("/") or ".." in name.split("/"):
        raise BadArchiveError(f'it holds "{name}", a path outside its root')
    if "\0" in name:
        raise BadArchiveError(f"it holds {name!r}, which no file can be named")
    return posixpath.normpath(name)


def plain_mode(mode: int) -> int:
    """Keep only whether a file is executable, which also drops setuid bits."""
    return 0o755 if mode & 0o111 else 0o644


def plain(entry: Entry) -> Entry:
    """Return the entry with a mode that lets any user read it and its owner remove it."""
    if isinstance(entry, File):
        return replace(entry, mode=plain_mode(entry.mode))
    return Folder(entry.path) if isinstance(entry, Folder) else entry


def from_tar(tar: tarfile.TarFile, is_rooted: bool = False) -> Iterator[Entry]:
    """Yield a tar's entries with their modes, skipping devices and pipes.

    With `is_rooted`, as for a layer, a name may start with a slash.
    """
    slash = "/" if is_rooted else ""
    for member in tar:
        path = clean(member.name.lstrip(slash))
        if member.isdir() and path != ".":
            yield Folder(path, member.mode)
        elif member.issym():
            yield Link(path, member.linkname)
        elif member.islnk():
            yield Link.hard(path, clean(member.linkname.lstrip(slash)))
        elif member.isreg() and (file := tar.extractfile(member)):
            yield File(path, member.size, chunks(file), member.mode)


def as_tree(entries: Iterable[Entry]) -> Iterator[Entry]:
    """Yield each path once (the first wins), after its parent folders, and never through a link."""
    is_folder = {"": True}
    for entry in entries:
        if entry.path in is_folder:
            continue
        if "/.wh." in f"/{entry.path}":
            raise BadArchiveError(f'it holds "{entry.path}", which in an image would delete a file')
        missing = []
        parent = posixpath.dirname(entry.path)
        while parent not in is_folder:
            missing.append(parent)
            parent = posixpath.dirname(parent)
        if not is_folder[parent]:
            raise BadArchiveError(f'it holds "{entry.path}", though "{parent}" is not a folder')
        for made in (*map(Folder, reversed(missing)), entry):
            is_folder[made.path] = isinstance(made, Folder)
            yield made
