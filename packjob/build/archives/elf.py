"""Read the headers of ELF files, and no more of a compressed file than leads up to them."""

import io
import itertools
import re
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import IO, Any

from elftools.common.exceptions import ELFError
from elftools.common.utils import struct_parse
from elftools.elf.constants import P_FLAGS
from elftools.elf.structs import ELFStructs

from packjob.build.archives.entries import Entry, File
from packjob.build.archives.zipped import Deflated
from packjob.store.cache import CHUNK

LIBRARY = re.compile(r"\.so(\.[\w.]+)?$")

_MAGIC = b"\x7fELF\x02\x01"  # of 64 bits, little-endian, as on every platform of packjob's
_HEAD_BYTES = 4096  # enough for the program headers, where a linker puts them
_LONGEST_NAME = 256
_STRUCTS: Any = ELFStructs(little_endian=True, elfclass=64)
_STRUCTS.create_basic_structs()
_STRUCTS.create_advanced_structs()


class _Spool:
    """Gives random access to a stream, and reads it only as far as it has to."""

    def __init__(self, content: Iterable[bytes], file: IO[bytes]) -> None:
        self._content, self._file = iter(content), file

    def read(self, start: int, count: int) -> bytes:
        size = self._file.seek(0, io.SEEK_END)
        while size < start + count and (chunk := next(self._content, None)) is not None:
            size += self._file.write(chunk)
        self._file.seek(min(start, size))
        return self._file.read(min(count, size))


def needed(content: Iterable[bytes]) -> list[str]:
    """Return the libraries that a file links to. One that is not ELF, or is damaged, has none."""
    with tempfile.SpooledTemporaryFile(16 * CHUNK) as file:
        spool = _Spool(content, file)
        try:
            return list(_needed(spool))
        except (ELFError, LookupError):
            return []


def _needed(spool: _Spool) -> Iterator[str]:
    segments = [segment for _, segment in _segments(spool)]
    for dynamic in (segment for segment in segments if segment.p_type == "PT_DYNAMIC"):
        table = spool.read(dynamic.p_offset, min(dynamic.p_filesz, CHUNK))
        stream, count = io.BytesIO(table), len(table) // _STRUCTS.Elf_Dyn.sizeof()
        every = (struct_parse(_STRUCTS.Elf_Dyn, stream) for _ in range(count))
        tags = list(itertools.takewhile(lambda tag: tag.d_tag != "DT_NULL", every))
        address = {tag.d_tag: tag.d_val for tag in tags}["DT_STRTAB"]
        for load in (segment for segment in segments if segment.p_type == "PT_LOAD"):
            if 0 <= address - load.p_vaddr < load.p_filesz:
                for tag in (tag for tag in tags if tag.d_tag == "DT_NEEDED"):
                    start = address - load.p_vaddr + load.p_offset + tag.d_val
                    yield spool.read(start, _LONGEST_NAME).split(b"\0")[0].decode(errors="replace")


def _segments(spool: _Spool) -> Iterator[tuple[int, Any]]:
    """Yield each program header, with its offset in the file."""
    if (head := spool.read(0, _STRUCTS.Elf_Ehdr.sizeof())).startswith(_MAGIC):
        header, size = struct_parse(_STRUCTS.Elf_Ehdr, io.BytesIO(head)), _STRUCTS.Elf_Phdr.sizeof()
        for start in range(header.e_phoff, header.e_phoff + header.e_phnum * size, size):
            yield start, struct_parse(_STRUCTS.Elf_Phdr, io.BytesIO(spool.read(start, size)))


def without_executable_stack(entry: Entry) -> Entry:
    """Clear a library's request for an executable stack, which glibc 2.41 refuses to load.

    Nearly always the request is an accident: an assembly file did not say that it needs none.
    """
    if not isinstance(entry, File) or not LIBRARY.search(entry.path):
        return entry
    rest, head = iter(entry.content), bytearray()
    while len(head) < _HEAD_BYTES and (chunk := next(rest, None)) is not None:
        head += chunk
    is_changed = _clear_stack_flag(head)
    if not is_changed and isinstance(entry.content, Deflated):  # which can be read again
        return entry
    return replace(entry, content=itertools.chain([bytes(head)], rest))


def _clear_stack_flag(head: bytearray) -> bool:
    try:
        segments = list(_segments(_Spool([bytes(head[:_HEAD_BYTES])], io.BytesIO())))
    except ELFError:
        return False
    kinds = {segment.p_type: (start, segment) for start, segment in segments}
    read_write = P_FLAGS.PF_R | P_FLAGS.PF_W
    if "PT_GNU_STACK" in kinds:
        start, stack = kinds["PT_GNU_STACK"]
        head[start + 4] &= ~P_FLAGS.PF_X
        return bool(stack.p_flags & P_FLAGS.PF_X)
    # A library with no such header gets an executable stack too. The loader can do without a note.
    if spare := kinds.get("PT_NULL") or kinds.get("PT_NOTE"):
        empty = dict.fromkeys(spare[1], 0)
        stack = type(spare[1])(**empty | {"p_type": "PT_GNU_STACK", "p_flags": read_write})
        header = _STRUCTS.Elf_Phdr.build(stack)
        head[spare[0] : spare[0] + len(header)] = header
    return bool(spare)
