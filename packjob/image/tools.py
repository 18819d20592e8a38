"""Pinned conda packages, unpacked to be run on this machine."""

import tomllib
from collections.abc import Sequence
from pathlib import Path

from packjob import folders, records
from packjob.image import unpack
from packjob.image.entries import PREFIX
from packjob.lock.pins import Package
from packjob.store.cache import Cache


def installed(cache: Cache, packages: Sequence[Package]) -> Path:
    """The prefix that holds the packages."""

    def install(folder: Path) -> None:
        from packjob.image.contents import Contents
        from packjob.lock import conda, supply

        supply.fetch(cache, packages, conda.locate)
        contents = Contents(cache, packages)
        with contents.blamed():
            unpack.write(contents, folder)

    return cache.folder("tools", records.fingerprint(list(packages)), install) / PREFIX


def bubblewrap(cache: Cache) -> Path:
    pinned = tomllib.loads((folders.IMAGES / "isolate/packages.toml").read_text())["packages"]
    return installed(cache, [Package(**fields) for fields in pinned]) / "bin/bwrap"
