"""Write what gdk-pixbuf needs to open an image: the signatures of file types, and its loaders."""

import posixpath
import re
from collections.abc import Iterator
from xml.etree import ElementTree

from packjob.build.archives.entries import BadArchiveError, File
from packjob.build.archives.tree import Tree

DEFINITIONS = "usr/share/mime/packages/freedesktop.org.xml"

_LOADER = re.compile(r"usr/lib/[^/]+/gdk-pixbuf-2\.0/[\d.]+/loaders/libpixbufloader[-_](\w+)\.so")
_ESCAPE = re.compile(rb"\\(?:x([0-9A-Fa-f]{1,2})|([0-7]{1,3})|(.))")
# Only running a loader would tell its types. Those for PNG and JPEG are built in.
_TYPES = {
    "bmp": ["image/bmp"],
    "gif": ["image/gif"],
    "pnm": ["image/x-portable-bitmap", "image/x-portable-graymap", "image/x-portable-pixmap"],
    "svg": ["image/svg+xml"],
    "tiff": ["image/tiff"],
    "webp": ["image/webp"],
    "xpm": ["image/x-xpixmap"],
}


def entries(tree: Tree) -> Iterator[File]:
    if DEFINITIONS in tree.texts:
        try:
            yield File.from_bytes("usr/share/mime/magic", _magic(tree.texts[DEFINITIONS]))
        except (ElementTree.ParseError, LookupError, ValueError):
            raise BadArchiveError(f'"{DEFINITIONS}" cannot be read') from None
    found = filter(None, map(_LOADER.fullmatch, sorted(tree.sizes)))
    if loaders := [loader for loader in found if loader[1] in _TYPES]:
        folder = posixpath.dirname(posixpath.dirname(loaders[0][0]))
        text = "".join(_described(loader[0], loader[1]) for loader in loaders)
        yield File.from_bytes(f"{folder}/loaders.cache", text.encode())


def _described(path: str, name: str) -> str:
    types = "".join(f'"{each}" ' for each in _TYPES[name])
    return f'"/{path}"\n"{name}" 4 "gdk-pixbuf" "{name}" "LGPL"\n{types}""\n"{name}" ""\n\n'


def _magic(definitions: bytes) -> bytes:
    """Return the signatures of image types, in the format of the Shared MIME-info specification."""
    sections = [
        (int(magic.get("priority", 50)), kind.attrib["type"], b"".join(_rules(magic, 0)))
        for kind in ElementTree.fromstring(definitions).iterfind("{*}mime-type")
        if kind.attrib["type"].startswith("image/")
        for magic in kind.iterfind("{*}magic")
    ]
    ordered = (section for section in sorted(sections, reverse=True) if section[2])
    return b"MIME-Magic\0\n" + b"".join(b"[%d:%s]\n%s" % (n, k.encode(), r) for n, k, r in ordered)


def _rules(parent: ElementTree.Element, depth: int) -> Iterator[bytes]:
    for match in parent.iterfind("{*}match"):
        inner = list(_rules(match, depth + 1))
        if (value := _value(match)) and (inner or not len(match)):
            first, _, last = match.attrib["offset"].partition(":")
            span = b"+%d" % (int(last) - int(first) + 1) if last else b""
            head = f"{depth or ''}>{first}=".encode() + len(value).to_bytes(2)
            yield from [head + value + span + b"\n", *inner]


def _value(match: ElementTree.Element) -> bytes | None:
    """Return the bytes to look for. A rule with a mask or in the host's byte order has none."""
    kind, text = match.attrib["type"], match.attrib["value"]
    if "mask" in match.attrib or kind.startswith("host"):
        return None
    if kind == "string":
        return _ESCAPE.sub(_unescaped, text.encode())
    size = 1 if kind == "byte" else int(kind[-2:]) // 8
    number = int(text, 8 if re.fullmatch(r"0\d+", text) else 0)
    return number.to_bytes(size, "little" if kind.startswith("little") else "big")


def _unescaped(escape: re.Match[bytes]) -> bytes:
    hexadecimal, octal, other = escape.groups()
    if other:
        return {b"n": b"\n", b"r": b"\r", b"t": b"\t"}.get(other, other)
    return bytes([int(hexadecimal, 16) if hexadecimal else int(octal, 8)])
