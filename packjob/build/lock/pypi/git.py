"""Archive a commit's files, including submodules. The same commit gives the same bytes."""

import os
import subprocess
from pathlib import Path

from packjob import progress
from packjob.build.lock.pypi import artifacts
from packjob.errors import PackjobError, check_disk_full, redacted
from packjob.store import tars
from packjob.store.cache import Blob, Cache, MismatchError

# The user's own settings are needed to log in, but must not change the files.
_AS_COMMITTED = ("core.autocrlf=false", "core.eol=lf", "core.symlinks=true", "core.hooksPath=-")


def archive(file: str, logins: dict[str, str], cache: Cache, sha256: str | None = None) -> Blob:
    """Fetch and archive `file`, which is REPOSITORY@COMMIT."""
    repository, _, commit = file.rpartition("@")
    progress.say(f"Fetching {repository} at {commit[:12]}")
    with cache.workspace() as scratch:
        try:
            names = _check_out(artifacts.with_login(repository, logins), commit, scratch)
        except FileNotFoundError:
            raise PackjobError(
                f"{repository} needs git, which is not on PATH. Install it."
            ) from None
        except subprocess.CalledProcessError as error:
            check_disk_full(stderr := redacted(" ".join(os.fsdecode(error.stderr).split())))
            raise PackjobError(
                f"{repository}: the commit {commit} cannot be fetched: {stderr}\n"
                "Check your access to it, or run `packjob lock --upgrade`."
            ) from None
        members = [tars.Member(f"source/{name}", scratch / name) for name in sorted(names)]
        try:
            return cache.add(tars.tar(members), sha256)
        except MismatchError as error:
            raise PackjobError(
                f"{file}: hash mismatch. It is pinned to sha256 {sha256}, but as checked out "
                f"{error}. Check for filters in your git settings."
            ) from None


def _check_out(url: str, commit: str, folder: Path) -> list[str]:
    # In a git hook, these variables would point git at the user's own repository.
    env = {k: v for k, v in os.environ.items() if k not in ("GIT_DIR", "GIT_INDEX_FILE")}
    env |= {"GIT_LFS_SKIP_SMUDGE": "1"}

    def git(*words: str) -> str:
        command = ["git", *(word for each in _AS_COMMITTED for word in ("-c", each)), *words]
        done = subprocess.run(command, cwd=folder, env=env, capture_output=True, check=True)
        return os.fsdecode(done.stdout)

    git("init")
    git("remote", "add", "--", "origin", url)
    try:
        git("fetch", "--depth=1", "--", "origin", commit)
    except subprocess.CalledProcessError:  # some servers give only what a ref names
        git("fetch", "--tags", "origin")
    git("switch", "--detach", "--", commit)
    git("submodule", "update", "--init", "--recursive")
    return git("ls-files", "-z", "--recurse-submodules").split("\0")[:-1]
