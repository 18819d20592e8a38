"""Packages that are files or folders beside the project. Only a lock knows which there are."""

import hashlib
import os
from collections.abc import Iterator
from pathlib import Path

from packjob import text
from packjob.errors import InputError
from packjob.lock.files import setup_py
from packjob.pins import Environment
from packjob.store import snapshot
from packjob.store.cache import chunks

# It changes when the package is locked, and so cannot be part of what is locked.
_LOCK = "packjob.lock"


def statements(project: Path, locked: Environment) -> dict[str, list[str]]:
    found = {}
    for own in locked.own:
        digest = text.digest(*setup_py.description(project / own.folder))
        found[f"the package in {own.folder}"] = [f"description {digest}"]
    for package in locked.of("local"):
        hasher = hashlib.sha256()
        for chunk in content(project, package.file) if (project / package.file).exists() else ():
            hasher.update(chunk)
        found[f"the package in {package.file}"] = [f"content {hasher.hexdigest()[:16]}"]
    return found


def content(project: Path, path: str) -> Iterator[bytes]:
    """An archive as it is, or a folder's code as one."""
    source = Path(os.path.normpath(project / path))
    if source.is_dir():
        yield from snapshot.tar(snapshot.select(source.resolve(), [_LOCK]))
    elif source.is_file():
        with source.open("rb") as file:
            yield from chunks(file)
    else:
        raise InputError(f"{path} is a locked package, and is not there. Put it back.")
