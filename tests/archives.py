"""Packages of each source, made on the spot."""

import io
import json
import struct
import tarfile
import zipfile

import zstandard


def wheel(name, files, version="1.0", requires=()):
    info = f"{name}-{version}.dist-info"
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    members = {
        **files,
        f"{info}/METADATA": metadata + "".join(f"Requires-Dist: {r}\n" for r in requires),
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    }
    members[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in members)
    return _zip(members)


def tar(files, links=None, mode="w"):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=mode) as archive:
        for name, target in (links or {}).items():
            info = tarfile.TarInfo(name)
            info.type, info.linkname = tarfile.SYMTYPE, target
            archive.addfile(info)
        for name, content in files.items():
            info = tarfile.TarInfo(name)
            info.size, info.mode = len(content), 0o4755 if "bin/" in name else 0o600
            archive.addfile(info, io.BytesIO(content))
    return buffer.getvalue()


def deb(files, links=None, script=""):
    parts = {
        "debian-binary": b"2.0\n",
        "control.tar": tar({"./postinst": script.encode()}),
        "data.tar.xz": tar(files, links, "w:xz"),
    }
    return b"!<arch>\n" + b"".join(
        f"{name:<16}{0:<12}{0:<6}{0:<6}{644:<8}{len(data):<10}`\n".encode()
        + data
        + b"\n" * (len(data) % 2)
        for name, data in parts.items()
    )


def sdist(name, files, version="1.0"):
    return tar({f"{name}-{version}/{k}": v.encode() for k, v in files.items()}, mode="w:gz")


def conda(files, notes=()):
    paths = {name: {"_path": name} for name in files} | {note["_path"]: note for note in notes}
    info = tar({"info/paths.json": json.dumps({"paths": list(paths.values())}).encode()})
    parts = {"info-x.tar.zst": info, "pkg-x.tar.zst": tar(files)}
    return _zip({name: zstandard.compress(data) for name, data in parts.items()})


def _zip(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in members.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def library(needed=(), stack="rw", padding=0):
    """An ELF library's headers. With no `stack`, a note stands in the place of that header."""
    names = b"\0" + b"".join(name.encode() + b"\0" for name in needed)
    start, base = 64 + 3 * 56 + padding, 0x10000
    tags = [
        *((1, names.index(b"\0%s\0" % name.encode()) + 1) for name in needed),
        (5, base + start),
    ]
    dynamic = b"".join(struct.pack("<qQ", *tag) for tag in [*tags, (0, 0)])
    at, size = start + len(names), start + len(names) + len(dynamic)
    last = (0x6474E551, {"rw": 6, "rwx": 7}[stack], 0, 0) if stack else (4, 4, 0, 0)
    segments = [(1, 6, 0, size), (2, 6, at, len(dynamic)), last]
    header = struct.pack(
        "<16sHHIQQQIHHHHHH", b"\x7fELF\2\1\1", 3, 62, 1, 0, 64, 0, 0, 64, 56, 3, 64, 0, 0
    )
    table = b"".join(
        struct.pack("<IIQQQQQQ", kind, flags, offset, base + offset, 0, length, length, 8)
        for kind, flags, offset, length in segments
    )
    return header + table + bytes(padding) + names + dynamic
