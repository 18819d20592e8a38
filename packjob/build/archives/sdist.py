"""Read a source archive's files."""

import tarfile
from collections.abc import Iterator
from pathlib import Path

from packjob.build.archives import entries, zipped
from packjob.build.archives.entries import Entry, File
from packjob.store.cache import chunks


def read(archive: Path) -> Iterator[Entry]:
    with archive.open("rb") as file:
        is_zip = file.read(2) == b"PK"
    if not is_zip:
        with tarfile.open(archive, encoding="utf-8") as tar:
            yield from entries.from_tar(tar)
        return
    with zipped.opened(archive) as members:
        for info in members.infolist():
            if not info.is_dir():
                with members.open(info) as member:
                    name, mode = entries.clean(info.filename), info.external_attr >> 16
                    yield File(name, info.file_size, chunks(member), mode)
