"""Read a conda package's files, relocated to the image's prefix."""

import bz2
import json
import re
import shlex
import tarfile
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, BinaryIO, cast

import zstandard

from packjob.build.archives import entries, wheel, zipped
from packjob.build.archives.entries import PREFIX, BadArchiveError, Entry, File, Folder, Link
from packjob.pins import Python
from packjob.store.cache import CHUNK, Blob, Cache, chunks

_BZIP2 = b"BZh"
_PATHS, _LINK, _INDEX = "info/paths.json", "info/link.json", "info/index.json"
# Packages from before 2017 have these in place of paths.json.
_FILES, _HAS_PREFIX = "info/files", "info/has_prefix"
_USUAL_PLACEHOLDER = "/opt/anaconda1anaconda2anaconda3"


@dataclass(frozen=True)
class _Placeholder:
    prefix: bytes  # the one that the file was built for
    is_binary: bool


@dataclass(frozen=True)
class _Info:
    """Holds the metadata from a package's info folder."""

    paths: list[str] = field(default_factory=list)
    placeholders: dict[str, _Placeholder] = field(default_factory=dict)  # by path
    is_noarch_python: bool = False
    entry_points: str = ""


def archive_of(cache: Cache, sha256: str) -> Path:
    """Return a package's file. A .tar.bz2 is read often and slowly, so it is converted once."""
    path = cache.path(sha256)
    if _magic(path) != _BZIP2:
        return path

    def convert() -> Blob:
        with bz2.open(path) as plain:
            try:
                return cache.add(zstandard.ZstdCompressor(1).read_to_iter(plain))
            except OSError as error:
                raise error if error.errno else BadArchiveError(error) from None

    cache.check(blob := cache.derived("archives", sha256, convert))
    return cache.path(blob.sha256)


def read(archive: Path, python: Python | None) -> Iterator[Entry]:
    """Yield the entries.

    Without `python` no file is rewritten, which keeps macOS signatures valid.
    """
    info = _info(archive) if python else _Info()
    places = {}
    if python and info.is_noarch_python:
        places = {"site-packages": python.site_packages, "python-scripts": "bin"}
        yield from wheel.launchers(f"[console_scripts]\n{info.entry_points}")

    with _part(archive, "pkg") as tar:
        for entry in entries.from_tar(tar):
            top, *rest = entry.path.split("/")
            # The bytecode in the package is valid only for the sources' original times.
            if top == "info" or "__pycache__" in rest:
                continue
            path = "/".join([PREFIX, places.get(top, top), *rest])
            if isinstance(entry, Folder):
                yield Folder(path)
            elif isinstance(entry, Link):
                yield replace(entry, path=path)
            else:
                file = replace(entry, path=path, mode=entries.plain_mode(entry.mode))
                placeholder = info.placeholders.get(entry.path)
                yield from _relocated(file, placeholder) if placeholder else [file]


def paths(archive: Path) -> list[str]:
    return _info(archive).paths


def depends(archive: Path) -> list[str]:
    """Return the specs of the packages that it needs."""
    with _part(archive, "info") as tar:
        for entry in entries.from_tar(tar):
            if entry.path == _INDEX and isinstance(entry, File):
                return list(json.loads(b"".join(entry.content)).get("depends", []))
    raise BadArchiveError(f"it has no {_INDEX}")


@contextmanager
def _part(archive: Path, name: str) -> Iterator[tarfile.TarFile]:
    """Open the "info" or "pkg" part of a .conda. A converted .tar.bz2 has both in one archive."""
    if _magic(archive) == zstandard.FRAME_HEADER[:3]:
        with zstandard.open(archive) as plain, _stream(plain) as tar:
            yield tar
        return
    with zipped.opened(archive) as outer:
        inner = next((member for member in outer.namelist() if member.startswith(f"{name}-")), "")
        if not inner:
            raise BadArchiveError(f"it has no {name}-*.tar.zst")
        with zstandard.open(cast(BinaryIO, outer.open(inner))) as plain, _stream(plain) as tar:
            yield tar


def _stream(file: IO[bytes]) -> tarfile.TarFile:
    return tarfile.open(mode="r|", fileobj=file, encoding="utf-8", bufsize=64 << 10)


def _magic(archive: Path) -> bytes:
    with archive.open("rb") as file:
        return file.read(3)


def _info(archive: Path) -> _Info:
    texts = {}
    with _part(archive, "info") as tar:
        for entry in entries.from_tar(tar):
            if entry.path in (_PATHS, _LINK, _FILES, _HAS_PREFIX) and isinstance(entry, File):
                texts[entry.path] = b"".join(entry.content)
    if _PATHS not in texts and _FILES not in texts:
        raise BadArchiveError(f"it has no {_PATHS}")
    try:
        listed = json.loads(texts[_PATHS])["paths"] if _PATHS in texts else _old_listing(texts)
        noarch = json.loads(texts.get(_LINK, b"{}")).get("noarch") or {}
        placeholders = {
            item["_path"]: _Placeholder(prefix.encode(), item.get("file_mode") == "binary")
            for item in listed
            if (prefix := item.get("prefix_placeholder"))
        }
        return _Info(
            [str(item["_path"]) for item in listed],
            placeholders,
            noarch.get("type") == "python",
            "\n".join(noarch.get("entry_points") or []),
        )
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise BadArchiveError(f"its {' or '.join(texts)} cannot be read") from None


def _old_listing(texts: dict[str, bytes]) -> list[dict[str, str]]:
    """Return what paths.json would list."""
    listed = {path: {"_path": path} for path in texts[_FILES].decode().splitlines()}
    for words in filter(None, map(shlex.split, texts.get(_HAS_PREFIX, b"").decode().splitlines())):
        prefix, mode, path = words if len(words) == 3 else (_USUAL_PLACEHOLDER, "text", *words)
        listed[path] = {"_path": path, "prefix_placeholder": prefix, "file_mode": mode}
    return list(listed.values())


def _relocated(file: File, placeholder: _Placeholder) -> Iterator[File]:
    old, new = placeholder.prefix, f"/{PREFIX}".encode()
    if placeholder.is_binary:
        # Each C string keeps its length, so that no offset in the file moves.
        string = re.compile(re.escape(old) + rb"[^\0]*")
        pieces = (
            string.sub(lambda found: found[0].replace(old, new).ljust(len(found[0]), b"\0"), piece)
            for piece in _cut_at(b"\0", file.content)
        )
    else:
        pieces = (piece.replace(old, new) for piece in _cut_at(b"\n", file.content))
    with tempfile.SpooledTemporaryFile(8 * CHUNK) as spool:
        for piece in pieces:
            spool.write(piece)
        size = spool.tell()
        spool.seek(0)
        yield replace(file, size=size, content=chunks(spool))


def _cut_at(separator: bytes, content: Iterable[bytes]) -> Iterator[bytes]:
    """Split the bytes only after a separator, so that no placeholder is cut in two."""
    held: list[bytes] = []
    for chunk in content:
        head, found, tail = chunk.rpartition(separator)
        if found:
            yield b"".join([*held, head, found])
            held.clear()
        held.append(tail)
    yield b"".join(held)
