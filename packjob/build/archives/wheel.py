"""Read a wheel's files, at the paths where an installer would put them."""

import configparser
import csv
import io
import itertools
import posixpath
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from installer.utils import parse_entrypoints

from packjob.agent.protocol import PYTHON
from packjob.build.archives import entries, zipped
from packjob.build.archives.entries import PREFIX, BadArchiveError, Entry, File
from packjob.build.archives.zipped import Deflated
from packjob.pins import Package, Python
from packjob.store.cache import chunks

# Smaller files compress better together than each in a gzip member of its own.
REUSE_FROM = 32 << 10


def read(archive: Path, package: Package, python: Python, runner: str = PYTHON) -> Iterator[Entry]:
    """Yield the entries. `runner` is the interpreter for the scripts' #! lines."""
    site = f"{PREFIX}/{python.site_packages}"
    schemes = {
        "purelib": site,
        "platlib": site,
        "scripts": f"{PREFIX}/bin",
        "headers": f"{PREFIX}/include/{package.name}",
        "data": PREFIX,
    }

    def place(name: str) -> str:
        if data := re.fullmatch(rf"[^/]+\.data/({'|'.join(schemes)})/(.+)", name):
            return f"{schemes[data[1]]}/{data[2]}"
        return f"{site}/{name}"

    with zipped.opened(archive) as wheel, archive.open("rb") as raw:
        for info in wheel.infolist():
            name = entries.clean(info.filename)
            if info.is_dir() or "__pycache__" in name.split("/"):
                continue
            if re.fullmatch(r"[^/]+\.dist-info/RECORD", name):
                rows = csv.reader(wheel.read(info).decode().splitlines())
                moved = [[_within(site, place(row[0])), *row[1:]] for row in rows if row]
                yield File.from_bytes(place(name), _csv(moved))
            elif re.match(r"[^/]+\.data/scripts/", name):
                yield _script(place(name), wheel, info, runner)
            else:
                yield _file(place(name), wheel, raw, info)
            if re.fullmatch(r"[^/]+\.dist-info/entry_points\.txt", name):
                yield from launchers(wheel.read(info).decode(), runner)


def _file(path: str, wheel: zipfile.ZipFile, raw: IO[bytes], info: zipfile.ZipInfo) -> File:
    mode = entries.plain_mode(info.external_attr >> 16)
    if info.compress_type == zipfile.ZIP_DEFLATED and info.file_size >= REUSE_FROM:
        return File(path, info.file_size, Deflated(raw, info), mode)
    return File(path, info.file_size, _content(wheel, info), mode)


def _content(wheel: zipfile.ZipFile, info: zipfile.ZipInfo, start: int = 0) -> Iterator[bytes]:
    with wheel.open(info) as file:
        file.read(start)
        yield from chunks(file)
        if file.tell() != info.file_size:
            raise BadArchiveError(f'its file "{info.filename}" is cut short')


def _script(path: str, wheel: zipfile.ZipFile, info: zipfile.ZipInfo, runner: str) -> File:
    with wheel.open(info) as file:
        first = file.readline(1024)
    old, new = (first, f"#!{runner}\n".encode()) if first.startswith(b"#!python") else (b"", b"")
    content = itertools.chain([new], _content(wheel, info, len(old)))
    return File(path, info.file_size - len(old) + len(new), content, 0o755)


def launchers(entry_points: str, runner: str = PYTHON) -> Iterator[File]:
    try:
        declared = list(parse_entrypoints(entry_points))
    except (AssertionError, ValueError, configparser.Error):
        raise BadArchiveError("its entry_points.txt cannot be read") from None
    for name, module, function, _section in declared:
        source = (
            f"#!{runner}\nimport sys\nfrom {module} import {function.split('.')[0]}\n"
            f'if __name__ == "__main__":\n    sys.exit({function}())\n'
        )
        yield File.from_bytes(f"{PREFIX}/bin/{entries.clean(name)}", source.encode(), 0o755)


def _within(site: str, path: str) -> str:
    inner = path.removeprefix(f"{site}/")
    return inner if inner != path else posixpath.relpath(f"/{path}", f"/{site}")


def _csv(rows: list[list[str]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue().encode()
