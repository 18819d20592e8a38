"""Write the list of Graphviz's plugins without running `dot -c`, from the plugins' own tables."""

import io
import itertools
import posixpath
import re
from collections.abc import Iterator

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile
from elftools.elf.relocation import RelocationSection
from elftools.elf.sections import SymbolTableSection

from packjob.build.archives.entries import BadArchiveError, File

PLUGIN = re.compile(r"usr/lib/[^/]+/graphviz/(libgvplugin_(\w+)\.so\.6)\.[\d.]+")

_CONFIG = "config6a"
_APIS = ("render", "layout", "textlayout", "device", "loadimage")
# The sizes of gvplugin_api_t and gvplugin_installed_t, in gvplugin.h.
_API_BYTES, _TYPE_BYTES = 16, 40


def configs(files: dict[str, bytes]) -> Iterator[File]:
    """Yield the list, if there are plugins among the files."""
    texts: dict[str, str] = {}
    for path, content in sorted(files.items()):
        if name := PLUGIN.fullmatch(path):
            try:
                lines = [f"{name[1]} ", *_described(_Library(content), name[2])]
            except (ELFError, LookupError, ValueError):
                raise BadArchiveError(f'"{path}" is not a plugin of Graphviz') from None
            config = posixpath.join(posixpath.dirname(path), _CONFIG)
            texts[config] = texts.get(config, "") + "".join(lines)
    return (File.from_bytes(path, text.encode()) for path, text in texts.items())


class _Library:
    """Reads a library's data at the addresses that it has once it is loaded at 0."""

    def __init__(self, content: bytes) -> None:
        elf = ELFFile(io.BytesIO(content))
        table = elf.get_section_by_name(".dynsym")
        relocations = elf.get_section_by_name(".rela.dyn")
        if not (
            isinstance(table, SymbolTableSection) and isinstance(relocations, RelocationSection)
        ):
            raise ELFError("it has no dynamic symbols")
        symbols = list(table.iter_symbols())
        self._content = content
        self._loads = [segment.header for segment in elf.iter_segments("PT_LOAD")]
        self.symbols: dict[str, int] = {symbol.name: symbol["st_value"] for symbol in symbols}
        self.pointers: dict[int, int] = {
            each["r_offset"]: symbols[each["r_info_sym"]]["st_value"] + each["r_addend"]
            for each in relocations.iter_relocations()
        }

    def number(self, address: int) -> int:
        start = self._offset(address)
        return int.from_bytes(self._content[start : start + 4], "little", signed=True)

    def text(self, pointer: int) -> str:
        start = self._offset(self.pointers[pointer])
        return self._content[start : self._content.index(b"\0", start)].decode()

    def rows(self, pointer: int, size: int) -> Iterator[int]:
        """Yield the addresses of a table's rows. It ends at one whose second field is null."""
        addresses = itertools.count(self.pointers[pointer], size)
        return itertools.takewhile(lambda row: row + 8 in self.pointers, addresses)

    def _offset(self, address: int) -> int:
        (load,) = (each for each in self._loads if 0 <= address - each.p_vaddr < each.p_filesz)
        return int(address - load.p_vaddr + load.p_offset)


def _described(library: _Library, name: str) -> Iterator[str]:
    start = library.symbols[f"gvplugin_{name}_LTX_library"]
    yield f"{library.text(start)} {{\n"
    for api in library.rows(start + 8, _API_BYTES):
        yield f"\t{_APIS[library.number(api)]} {{\n"
        for kind in library.rows(api + 8, _TYPE_BYTES):
            yield f"\t\t{library.text(kind + 8)} {library.number(kind + 16)}\n"
        yield "\t}\n"
    yield "}\n"
