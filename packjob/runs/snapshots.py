"""Find the snapshots in a run's folder, and hash their files."""

import functools
import hashlib
import tarfile
import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from packjob import atomic, records
from packjob.pins import LOCK_FILE
from packjob.runs.layout import RunLayout
from packjob.runs.record import Code

DIGITS = 8
READ_ERRORS = (OSError, EOFError, tarfile.TarError, zlib.error)

_HASHES: dict[str, str] = {}  # by the hash of the whole snapshot


class CodeFile(NamedTuple):
    content: str  # a file's hash, or a link's target
    is_executable: bool


def path(run: Path, snapshot: str) -> Path:
    """Return where a run keeps the snapshot that has this hash."""
    own = run / RunLayout.snapshot(snapshot)
    return own if own.exists() else run / RunLayout.CODE


def keep(run: Path, snapshot: str, content: Iterable[bytes]) -> None:
    (own := run / RunLayout.snapshot(snapshot)).parent.mkdir(exist_ok=True)
    with atomic.writing(own) as file:
        file.writelines(content)


def files(archive: Path) -> Mapping[str, CodeFile]:
    """List the user's own files. The lock is left out, since a project's first run lacks it."""
    found = archive.stat()
    return _files(archive, (found.st_ino, found.st_size, found.st_mtime_ns))


def code_hash(archive: Path) -> str:
    return records.fingerprint(files(archive))


def short_hash(run: Path, code: Code) -> str:
    """Return the name of some code in tables and messages. Older runs have not recorded it."""
    if code.code_hash:
        return code.code_hash[:DIGITS]
    if code.snapshot not in _HASHES:
        try:
            _HASHES[code.snapshot] = code_hash(path(run, code.snapshot))
        except READ_ERRORS:
            return code.snapshot[:DIGITS]
    return _HASHES[code.snapshot][:DIGITS]


def short_commit(code: Code) -> str:
    return code.git_commit[:DIGITS] + "+" * bool(code.git_dirty) if code.git_commit else ""


@functools.lru_cache(maxsize=2)
def _files(archive: Path, _stamp: object) -> dict[str, CodeFile]:
    """A submission asks twice: for the hashes of its units, and for that of its code."""
    from packjob.build.lock import generated

    found = {}
    with tarfile.open(archive) as tar:
        for member in tar:
            if member.name == LOCK_FILE or member.isdir() or generated.is_generated(member):
                continue
            file = tar.extractfile(member) if member.isfile() else None
            content = hashlib.sha256(file.read()).hexdigest() if file else member.linkname
            found[member.name] = CodeFile(content, bool(member.mode & 0o100))
    return found
