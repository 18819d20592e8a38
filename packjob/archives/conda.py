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

from packjob.archives import entries, wheel
from packjob.archives.entries import PREFIX, BadArchiveError, Entry, File, Folder, Link
from packjob.pins import Python
from packjob.store.cache import CHUNK, chunks


def read(archive: Path, python: Python | None) -> Iterator[Entry]:
    """With no `python` no file is rewritten, which would break the signatures of macOS."""
    notes = _notes(archive) if python else {}
    placeholders = {n["_path"]: n for n in notes.get("paths", []) if n.get("prefix_placeholder")}
    noarch = notes.get("noarch") or {}
    places = {}
    if python and noarch.get("type") == "python":
        places = {"site-packages": python.site_packages, "python-scripts": "bin"}
        lines = ["[console_scripts]", *(noarch.get("entry_points") or [])]
        yield from wheel.launchers("\n".join(lines))

    with _part(archive, "pkg") as tar:
        for entry in entries.from_tar(tar):
            top, *rest = entry.path.split("/")
            # The bytecode that comes along is valid only for the sources' original times.
            if top == "info" or "__pycache__" in rest:
                continue
            path = "/".join([PREFIX, places.get(top, top), *rest])
            if isinstance(entry, Folder):
                yield Folder(path)
            elif isinstance(entry, Link):
                yield replace(entry, path=path)
            else:
                file = replace(entry, path=path, mode=entries.plain_mode(entry.mode))
                note = placeholders.get(entry.path)
                yield from _relocated(file, note) if note else [file]


def paths(archive: Path) -> list[str]:
    return [note["_path"] for note in _notes(archive)["paths"]]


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


def _notes(archive: Path) -> dict[str, Any]:
    """What the package says of its "paths" and, if it is for any Python, of "noarch"."""
    notes: dict[str, Any] = {}
    with _part(archive, "info") as tar:
        for entry in entries.from_tar(tar):
            if entry.path in ("info/paths.json", "info/link.json") and isinstance(entry, File):
                notes |= json.loads(b"".join(entry.content))
    if "paths" not in notes:
        raise BadArchiveError("it has no info/paths.json")
    return notes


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
