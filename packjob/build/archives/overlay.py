"""Read an image's layers as the merged tree that a container sees."""

import posixpath
import tarfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO, Literal, cast

import zstandard
from isal import igzip

from packjob.build.archives import entries
from packjob.build.archives.entries import Entry, Folder, Link
from packjob.store.cache import Blob, Cache

_WHITEOUT = ".wh."
_OPAQUE = ".wh..wh..opq"


def merged(cache: Cache, layers: Sequence[Blob]) -> Iterator[Entry]:
    """Yield each path once, from the top layer down, skipping those that a higher layer hides."""
    seen: set[str] = set()
    closed: set[str] = set()  # paths beneath which lower layers do not show
    for layer in reversed(layers):
        path, shown = cache.path(layer.sha256), set()
        of_hidden: dict[str, list[str]] = defaultdict(list)  # hard links, by their hidden file
        for entry in _visible(read(path), seen, closed):
            if isinstance(entry, Link) and entry.twin and entry.twin not in shown:
                of_hidden[entry.twin].append(entry.path)
            else:
                shown.add(entry.path)
                yield entry
        for entry in read(path) if of_hidden else ():
            if names := of_hidden.pop(entry.path, None):
                yield replace(entry, path=names[0])
                yield from (Link.hard(name, names[0]) for name in names[1:])


def _visible(layer: Iterator[Entry], seen: set[str], closed: set[str]) -> Iterator[Entry]:
    """Yield the entries that higher layers do not hide, and add to both sets for the lower ones."""
    deleted, closing = set(), set()
    for entry in layer:
        parent, name = posixpath.split(entry.path)
        if name == _OPAQUE:
            closing.add(parent)
        elif name.startswith(_WHITEOUT):
            deleted.add(posixpath.join(parent, name.removeprefix(_WHITEOUT)))
        elif not _is_beneath(parent, closed):
            if not isinstance(entry, Folder):
                closing.add(entry.path)
            if entry.path not in seen:
                seen.add(entry.path)
                yield entry
    seen |= deleted
    closed |= deleted | closing


def _is_beneath(folder: str, closed: set[str]) -> bool:
    while folder and folder not in closed:
        folder = folder.rpartition("/")[0]
    return folder in closed


def read(path: Path) -> Iterator[Entry]:
    """Yield one layer's entries, including its whiteouts."""
    with (
        entries.explain_errors(f"the layer sha256:{path.name}", "Choose another base image."),
        unpacked(path) as file,
    ):
        mode: Literal["r:", "r|"] = "r:" if file.seekable() else "r|"
        with tarfile.open(mode=mode, fileobj=file, encoding="utf-8") as tar:
            yield from entries.from_tar(tar, is_rooted=True)


@contextmanager
def unpacked(path: Path) -> Iterator[IO[bytes]]:
    """Open a layer as an uncompressed tar file."""
    with path.open("rb") as file:
        magic = file.peek(4)[:4]
        if magic == zstandard.FRAME_HEADER:
            yield zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True)
        elif magic[:2] == b"\x1f\x8b":
            # Not tarfile's own gzip stream, which stops after the first member.
            yield cast(IO[bytes], igzip.GzipFile(fileobj=file))
        else:
            yield file
