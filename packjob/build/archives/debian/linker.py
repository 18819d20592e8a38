"""Write /etc/ld.so.cache without running ldconfig, which may be for another processor.

The loader could do without it, but ctypes.util.find_library, triton and NVIDIA's runtime read it.
"""

import posixpath
import re
import struct

from packjob.build.archives.tree import Tree

SETTINGS = "etc/ld.so.conf.d/"

_FLAGS = {"linux/amd64": 0x0303, "linux/arm64": 0x0A03}
_LITTLE_ENDIAN = 2
_HEADER = struct.Struct("<20sIIB19x")
_ROW = struct.Struct("<iII12x")
_LIBRARY = re.compile(r"(lib|ld-).*\.so(\.[\w.]+)?")
_SMALLEST = 4096  # a smaller libX.so is a script for the static linker


def cache(tree: Tree, platform: str) -> bytes:
    libraries = _libraries(tree)
    start = _HEADER.size + _ROW.size * len(libraries)
    rows, strings = [], bytearray()
    for name in sorted(libraries, key=_order, reverse=True):
        path = f"/{libraries[name]}".encode()
        at = start + len(strings)
        rows.append(_ROW.pack(_FLAGS[platform], at + len(path) - len(name.encode()), at))
        strings += path + b"\0"
    header = _HEADER.pack(b"glibc-ld.so.cache1.1", len(rows), len(strings), _LITTLE_ENDIAN)
    return header + b"".join(rows) + strings


def _libraries(tree: Tree) -> dict[str, str]:
    """Return the libraries by name. A file with a versioned link is listed only by that soname."""
    settings = (text for path, text in sorted(tree.texts.items()) if path.startswith(SETTINGS))
    lines = [line.strip() for text in settings for line in text.decode().splitlines()]
    folders = [tree.real(line) for line in lines if line.startswith("/")] + ["usr/lib"]
    linked = {tree.real(link) for link in tree.links if ".so." in link}
    found = []
    for path in {*tree.links, *tree.sizes}:
        folder, name = posixpath.split(path)
        if folder in folders and _LIBRARY.fullmatch(name):
            is_named_otherwise = path in linked and re.search(r"\.so\.\d+\.", name)
            if tree.sizes.get(tree.real(path), 0) >= _SMALLEST and not is_named_otherwise:
                found.append((folders.index(folder), name, path))
    return {name: path for _, name, path in sorted(found, reverse=True)}


def _order(name: str) -> list[tuple[bool, int]]:
    """Sort as the loader does: digits by their value, and after any other character."""
    parts = re.findall(r"([0-9]+)|(.)", name)
    return [(True, int(digits)) if digits else (False, ord(other)) for digits, other in parts]
