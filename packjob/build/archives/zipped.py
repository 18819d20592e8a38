"""Open zip files, and read a member so that its compressed bytes can be reused."""

import struct
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import deflate
from isal import isal_zlib

from packjob.build.archives.entries import BadArchiveError
from packjob.store.cache import CHUNK

_LOCAL_HEADER = struct.Struct("<26xHH")
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)
_ENCRYPTED_OR_PATCHED = 0b1100001


def opened(archive: Path) -> zipfile.ZipFile:
    """Open a zip file, refusing members that zipfile would fail to read later."""
    try:
        file = zipfile.ZipFile(archive)
    except NotImplementedError as error:
        raise BadArchiveError(f"it needs {error}") from None
    for info in file.infolist():
        is_plain = info.compress_type in _METHODS and not info.flag_bits & _ENCRYPTED_OR_PATCHED
        if not is_plain or not info.filename or info.header_offset < 0:
            file.close()
            raise BadArchiveError(f'its file "{info.filename}" is damaged or encrypted')
    return file


@dataclass(frozen=True)
class Deflated:
    file: IO[bytes]
    info: zipfile.ZipInfo

    def __iter__(self) -> Iterator[bytes]:
        return (plain for _, plain in self.pieces())

    def pieces(self) -> Iterator[tuple[bytes, bytes]]:
        """Yield pairs of compressed and decompressed bytes, each of bounded size."""
        self.file.seek(self.info.header_offset)
        self.file.seek(sum(_LOCAL_HEADER.unpack(self.file.read(_LOCAL_HEADER.size))), 1)
        inflater = isal_zlib.decompressobj(-isal_zlib.MAX_WBITS)
        left, size, crc = self.info.compress_size, 0, 0
        while not inflater.eof and size <= self.info.file_size:
            packed = b"" if inflater.unconsumed_tail else self.file.read(min(left, CHUNK))
            plain = inflater.decompress(inflater.unconsumed_tail or packed, CHUNK)
            if not packed and not plain and not inflater.eof:
                break
            left, size, crc = left - len(packed), size + len(plain), deflate.crc32(plain, crc)
            yield packed, plain
        is_whole = inflater.eof and not left and not inflater.unused_data
        if not is_whole or (size, crc) != (self.info.file_size, self.info.CRC):
            raise BadArchiveError(f'its file "{self.info.filename}" is damaged')
