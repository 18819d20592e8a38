"""The entries of any pinned package."""

import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import zstandard
from debian.arfile import ArError

from packjob.errors import InputError
from packjob.image import conda, deb, wheel
from packjob.image.entries import BadArchiveError, Entry
from packjob.lock.pins import Package, Python, Source
from packjob.store.cache import Cache

_DAMAGE = (
    *(BadArchiveError, ArError, tarfile.TarError, zipfile.BadZipFile),
    *(lzma.LZMAError, zlib.error, zstandard.ZstdError, EOFError, UnicodeError),
)


@dataclass
class Contents:
    """Some packages' entries in a row."""

    cache: Cache
    packages: Iterable[Package]
    python: Python | None = None  # needed for wheels
    _reading: str = ""

    def __iter__(self) -> Iterator[Entry]:
        for package in self.packages:
            self._reading = package.filename
            yield from self._reader(package)(self.cache.path(package.sha256))

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Damage shows only as content is read, far from here; this names the package."""
        try:
            yield
        except _DAMAGE as error:
            raise InputError(
                f"{self._reading} cannot be used: {error}. Pin another version, "
                "and tell the package's authors."
            ) from None

    def _reader(self, package: Package) -> Callable[[Path], Iterator[Entry]]:
        readers: dict[Source, Callable[[Path], Iterator[Entry]]] = {
            "debian": deb.read,
            "conda": conda.read,
        }
        if python := self.python:
            readers["pypi"] = lambda archive: wheel.read(archive, package, python)
        return readers[package.source]
