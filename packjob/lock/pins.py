"""What packjob.lock holds. It names files by source, name and hash, and never by address."""

import re
from dataclasses import dataclass
from typing import Literal

Source = Literal["debian", "conda", "pypi"]

# The rules by which archives become layers. Any change to an image's bytes needs a new number.
LAYER_FORMAT = 1
COMPRESSOR = "deflate 0.9.0"
PLATFORM = "linux/amd64"


@dataclass(frozen=True, order=True)
class Package:
    source: Source
    name: str
    version: str
    file: str  # debian: the path in the archive; conda: CHANNEL/SUBDIR/FILE; pypi: the file's name
    sha256: str

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[0-9a-f]{64}", self.sha256):
            raise ValueError(f"the sha256 of {self.name} is not 64 hex digits")

    @property
    def filename(self) -> str:
        return self.file.rpartition("/")[2]


@dataclass(frozen=True)
class Debian:
    suite: str
    snapshot: str  # a time at which Debian's snapshot archive holds every pinned package


@dataclass(frozen=True)
class Python:
    version: str
    site_packages: str  # within the environment's prefix


@dataclass(frozen=True)
class Environment:
    name: str
    platform: str
    inputs: dict[str, list[str]]  # what was asked for, by file, to say why a lock is stale
    inputs_sha256: str
    layer_format: int
    compressor: str
    debian: Debian
    python: Python
    packages: list[Package]

    def of(self, source: Source) -> list[Package]:
        return [package for package in self.packages if package.source == source]


@dataclass(frozen=True)
class Lock:
    environments: list[Environment]
