"""Write entries as a .tar.gz.

The headers are written here, and not by tarfile, so that they are the same on every Python.
The gzip stream has many members, so a wheel's compressed files can be copied in unchanged.
"""

import hashlib
import struct
from collections.abc import Iterable, Iterator

import deflate

from packjob.build.archives.entries import MTIME, Entry, File, Folder, Link, size_on_disk
from packjob.build.archives.zipped import Deflated
from packjob.store.cache import CHUNK

LEVEL = 3
BLOCK = 512

_GZIP_HEADER = b"\x1f\x8b\x08\0\0\0\0\0\0\xff"
_USTAR = struct.Struct("100s8s8s8s12s12s8sc100s8s247x")


class LayerStream:
    """Iterate over it for the compressed bytes; after that, `diff_id` is the tar's hash."""

    def __init__(self, entries: Iterable[Entry]) -> None:
        self._entries = entries
        self._hasher = hashlib.sha256()
        self._pending = bytearray()
        self.unpacked_bytes = 0

    @property
    def diff_id(self) -> str:
        return f"sha256:{self._hasher.hexdigest()}"

    def __iter__(self) -> Iterator[bytes]:
        for entry in self._entries:
            self.unpacked_bytes += size_on_disk(entry)
            yield from self._add(_header(entry))
            if isinstance(entry, File):
                if isinstance(entry.content, Deflated):
                    yield from self._splice(entry.content)
                else:
                    for chunk in entry.content:
                        yield from self._add(chunk)
                yield from self._add(bytes(-entry.size % BLOCK))
        yield from self._add(bytes(2 * BLOCK))
        yield from self._flush(len(self._pending))

    def _add(self, data: bytes) -> Iterator[bytes]:
        # Members end at fixed counts, so the source's chunk sizes do not affect the output.
        self._pending += data
        while len(self._pending) >= CHUNK:
            yield from self._flush(CHUNK)

    def _flush(self, count: int) -> Iterator[bytes]:
        if count:
            data = bytes(self._pending[:count])
            del self._pending[:count]
            self._hasher.update(data)
            yield _member(data)

    def _splice(self, content: Deflated) -> Iterator[bytes]:
        yield from self._flush(len(self._pending))
        yield _GZIP_HEADER
        for packed, plain in content.pieces():
            self._hasher.update(plain)
            yield packed
        yield _gzip_trailer(content.info.CRC, content.info.file_size)


def tar(entries: Iterable[Entry]) -> Iterator[bytes]:
    """Yield the entries as an uncompressed tar file."""
    for entry in entries:
        yield _header(entry)
        if isinstance(entry, File):
            yield from entry.content
            yield bytes(-entry.size % BLOCK)
    yield bytes(2 * BLOCK)


def compressed(tar: Iterable[bytes]) -> Iterator[bytes]:
    return map(_member, tar)


def _member(data: bytes) -> bytes:
    packed = bytes(deflate.deflate_compress(data, LEVEL))
    return _GZIP_HEADER + packed + _gzip_trailer(deflate.crc32(data), len(data))


def _gzip_trailer(crc: int, size: int) -> bytes:
    return struct.pack("<II", crc, size & 0xFFFFFFFF)


def _header(entry: Entry) -> bytes:
    path = _encoded(entry.path)
    match entry:
        case Folder():
            return _blocks(path + b"/", b"5", entry.mode)
        case Link():
            return _blocks(path, b"2", 0o777, target=_encoded(entry.target))
        case File():
            return _blocks(path, b"0", entry.mode, entry.size)


def _encoded(name: str) -> bytes:
    return name.encode("utf-8", "surrogateescape")


def _blocks(name: bytes, kind: bytes, mode: int, size: int = 0, target: bytes = b"") -> bytes:
    """Return a ustar header, preceded by a pax header for any values that do not fit in it."""
    texts = ((b"path", name), (b"linkpath", target))
    extra = b"".join(_pax_record(key, text) for key, text in texts if len(text) > 100)
    if size >= 8**11:
        extra, size = extra + _pax_record(b"size", b"%d" % size), 0
    numbers = (b"%07o" % mode, b"0" * 7, b"0" * 7, b"%011o" % size, b"%011o" % MTIME)
    block = _USTAR.pack(name, *numbers, b" " * 8, kind, target, b"ustar\x0000")
    block = block[:148] + b"%06o\0 " % sum(block) + block[156:]
    if not extra:
        return block
    return (
        _blocks(b"PaxHeader", b"x", 0o644, len(extra)) + extra + bytes(-len(extra) % BLOCK) + block
    )


def _pax_record(key: bytes, value: bytes) -> bytes:
    """Return a pax record. Its leading length includes its own digits."""
    rest = b" %s=%s\n" % (key, value)
    length = len(rest) + len(str(len(rest) + len(str(len(rest)))))
    return b"%d%s" % (length, rest)
