"""Cache the version that a package's build works out, and the modules that it writes."""

import re
from dataclasses import dataclass
from pathlib import Path

from packjob import git, records
from packjob.build.lock.files import setup_py
from packjob.store.cache import Cache

_KIND = "versions"
_MAX_BYTES = 4096
_FROM_GIT = re.compile(
    r"scm|vcs|versioneer|versioningit|dunamai|dynamic.versioning|git.version|\bpbr\b"
    r"""|rev-parse|["']git["' ]"""
)
_HAS_MODULE = re.compile(r"version\w*\.py|version.file|write_to")


@dataclass(frozen=True)
class Generated:
    version: str
    files: dict[str, str]  # the texts, by their paths in the package's folder


def key(home: Path) -> str | None:
    """Return a hash of what a package's version depends on, or None if it is written plainly."""
    description = "\n".join(setup_py.description(home))
    is_from_git = _FROM_GIT.search(description)
    if not (is_from_git or _HAS_MODULE.search(description)):
        return None
    stated = [*home.glob("[Vv][Ee][Rr][Ss][Ii][Oo][Nn]*"), *home.glob("*/VERSION*")]
    texts = [_head(path).hex() for path in sorted(stated) if path.is_file()]
    state: list[object] = []
    if is_from_git and (commit := git.commit(home)):
        is_dirty = bool(git.query(home, "status", "--porcelain", "-uno"))
        state = [commit, git.query(home, "for-each-ref", "refs/tags"), is_dirty]
    return records.fingerprint([str(home), description, texts, state])


def _head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_MAX_BYTES)


def load(cache: Cache, key: str) -> Generated | None:
    stored = cache.get_json(_KIND, key)
    return Generated(**stored) if stored else None


def save(cache: Cache, key: str, found: Generated) -> None:
    cache.put_json(_KIND, key, found)
