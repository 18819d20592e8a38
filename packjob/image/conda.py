"""A conda package's files, made to live under the image's prefix."""

import json
import re
import tarfile
import tempfile
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO, cast

import zstandard

from packjob.image import entries
from packjob.image.entries import PREFIX, BadArchiveError, Entry, File, Folder, Link
from packjob.store.cache import CHUNK, chunks


def read(archive: Path) -> Iterator[Entry]:
    placeholders = _placeholders(archive)
    with _part(archive, "pkg") as tar:
        for entry in entries.from_tar(tar):
            parts = entry.path.split("/")
            # The bytecode that comes along is valid only for the sources' original times.
            if parts[0] == "info" or "__pycache__" in parts:
                continue
            path = f"{PREFIX}/{entry.path}"
            if isinstance(entry, Folder):
                yield Folder(path)
            elif isinstance(entry, Link):
                yield replace(entry, path=path)
            else:
                file = replace(entry, path=path, mode=entries.plain_mode(entry.mode))
                note = placeholders.get(entry.path)
                yield from _relocated(file, note) if note else [file]


@contextmanager
def _part(archive: Path, name: str) -> Iterator[tarfile.TarFile]:
    """The "info" or "pkg" half of a .conda; the older .tar.bz2 is both in one."""
    with archive.open("rb") as file:
        is_old = file.read(3) == b"BZh"
    if is_old:
        with tarfile.open(archive, "r|bz2", encoding="utf-8") as tar:
            yield tar
        return
    with zipfile.ZipFile(archive) as outer:
        inner = next((member for member in outer.namelist() if member.startswith(f"{name}-")), "")
        with (
            zstandard.open(cast(BinaryIO, outer.open(inner))) as plain,
            tarfile.open(mode="r|", fileobj=plain, encoding="utf-8", bufsize=64 << 10) as tar,
        ):
            yield tar


def _placeholders(archive: Path) -> dict[str, Any]:
    """The files that hold the prefix under which the package was built."""
    with _part(archive, "info") as tar:
        for entry in entries.from_tar(tar):
            if entry.path == "info/paths.json" and isinstance(entry, File):
                paths = json.loads(b"".join(entry.content))["paths"]
                return {note["_path"]: note for note in paths if note.get("prefix_placeholder")}
    raise BadArchiveError("it has no info/paths.json")


def _relocated(file: File, note: dict[str, Any]) -> Iterator[File]:
    old, new = note["prefix_placeholder"].encode(), f"/{PREFIX}".encode()
    if note.get("file_mode") == "binary":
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
    """The same bytes in pieces that end at a separator, so that no placeholder is cut in two."""
    held: list[bytes] = []
    for chunk in content:
        head, found, tail = chunk.rpartition(separator)
        if found:
            yield b"".join([*held, head, found])
            held.clear()
        held.append(tail)
    yield b"".join(held)
