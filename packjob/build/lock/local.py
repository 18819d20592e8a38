"""Hash and read packages that are local files or folders. Only the lock lists them."""

import os
import tarfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from packjob import text
from packjob.build.lock.files import setup_py
from packjob.errors import InputError, PackjobError
from packjob.pins import LOCK_FILE, Environment
from packjob.store import leaks, snapshot, tars
from packjob.store.cache import Cache, chunks, sha256_of

# An older lock lacks this statement, and its folders are still hashed as they were then.
_SELECTION = {"the files of local folders": ["chosen with git"]}


def asks_git(locked: Environment) -> bool:
    """Return whether git selects the files of local folders, as it does for any new lock."""
    return not locked.inputs_sha256 or _SELECTION.keys() <= locked.inputs.keys()


def statements(project: Path, locked: Environment) -> dict[str, list[str]]:
    found = {}
    for editable in locked.own:
        digest = text.digest(*setup_py.description(project / editable.folder))
        found[f"the package in {editable.folder}"] = [f"description {digest}"]
    for package in locked.of("local"):
        is_there = (project / package.file).exists()
        digest = sha256_of(content(project, package.file, asks_git(locked)) if is_there else ())
        found[f"the package in {package.file}"] = [f"content {digest[:16]}"]
    has_folder = any((project / package.file).is_dir() for package in locked.of("local"))
    has_flake_folder = locked.flake and locked.flake.reference.startswith(".")
    return found | (_SELECTION if (has_folder or has_flake_folder) and asks_git(locked) else {})


def check_shareable(thing: str, project: Path, locked: Environment, cache: Cache) -> None:
    """Raise an error if a folder that is built into the image contains a token."""
    for package in locked.of("local"):
        if (project / package.file).is_file() or package.is_wheel:
            continue
        if not cache.is_intact(package.sha256):
            with suppress(PackjobError):
                cache.add(content(project, package.file, asks_git(locked)), package.sha256)
        if cache.is_intact(package.sha256) and tarfile.is_tarfile(cache.path(package.sha256)):
            names = leaks.in_code(cache.path(package.sha256))
            leaks.refuse(thing, (f"{package.file}/{name}" for name in names), leaks.REMEDY)


def content(project: Path, path: str, asks_git: bool = True) -> Iterator[bytes]:
    """Yield a file's bytes, or a folder's code as a tar archive."""
    source = Path(os.path.normpath(project / path))
    if source.is_dir():
        # The lock changes when the package is locked, and so cannot be part of it.
        yield from tars.tar(snapshot.select(source.resolve(), [LOCK_FILE], asks_git))
    elif source.is_file():
        with source.open("rb") as file:
            yield from chunks(file)
    else:
        raise InputError(f"{path} is a locked package, but it is missing. Restore it.")
