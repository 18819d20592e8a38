"""Give the working folder a git repository that answers as the user's did, but has no history.

The real commit is not sent. A stand-in with the snapshot's files takes its place through git's
replace refs, and empty commits below it put each tag at its distance.
"""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import tempfile
import zlib
from pathlib import Path
from typing import Iterable, Iterator

from .. import files
from ..checkout import Checkout
from ..protocol import LIBRARIES, STATE, WORK, warn

FOLDER = f"{STATE}/git"  # outside the working folder, so that none of it is an output

_NOT_SENT = b"[packjob does not send the committed version of this file]\n"
_DRAFT = "refs/replace/draft"
_SHA1_DIGITS = 40


def make(checkout: Checkout, scratch: Path, ignored: list[str]) -> None:
    """Make the repository. `ignored` has the paths in the working folder that are not code."""
    folder, work = scratch / FOLDER, scratch / WORK
    if os.path.lexists(work / ".git"):  # an input has brought it
        return
    files.remove(folder)
    try:
        _write_settings(checkout, folder, ignored)
        if shutil.which("git"):  # without it, programs can still read .git/HEAD
            _fill(checkout, folder, work, ignored)
        if (work / LIBRARIES).is_dir():  # or a library would take this commit for its own
            (work / LIBRARIES / ".git").write_text("The libraries' repositories are not sent.\n")
        (work / ".git").symlink_to(os.path.relpath(folder, work))
    except (OSError, ValueError, subprocess.CalledProcessError) as error:
        cause = os.fsdecode(getattr(error, "stderr", b"")).strip() or error
        warn(f"git will find no repository in this job ({cause}). Use PACKJOB_GIT_COMMIT.")


def _write_settings(checkout: Checkout, folder: Path, ignored: list[str]) -> None:
    if not re.fullmatch("[0-9a-f]{40}|[0-9a-f]{64}", checkout.commit):
        raise ValueError("the run's commit is not valid")
    is_sha1 = len(checkout.commit) == _SHA1_DIGITS
    patterns = ("/" + re.sub(r"([*?[\\ ])", r"\\\1", name) for name in ignored)
    texts = {
        "HEAD": checkout.commit,
        "config": f"[core]\nrepositoryformatversion = {int(not is_sha1)}\nbare = false\n"
        f"abbrev = {checkout.short_digits}\ncompression = 0\nlogAllRefUpdates = false\n"
        + ("" if is_sha1 else "[extensions]\nobjectformat = sha256"),
        # The files are stored as they arrived, whatever .gitattributes says.
        "info/attributes": "* -text -eol -filter -ident -working-tree-encoding",
        "info/exclude": "\n".join(["__pycache__", *patterns]),
    }
    if checkout.branch:
        if {"", ".", ".."} & {*checkout.branch.split("/")}:
            raise ValueError("the run's branch is not valid")
        branch = f"refs/heads/{checkout.branch}"
        texts.update({"HEAD": f"ref: {branch}", branch: checkout.commit})
    for name in ("objects", "refs"):
        (folder / name).mkdir(parents=True)
    for name, text in texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(os.fsencode(f"{text}\n"))


def _fill(checkout: Checkout, folder: Path, work: Path, ignored: list[str]) -> None:
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    env.update(GIT_DIR=str(folder), GIT_CONFIG_NOSYSTEM="1", HOME=str(folder))

    def git(*words: str, stdin: Iterable[bytes] = ()) -> bytes:
        with tempfile.TemporaryFile(dir=folder) as file:
            file.writelines(stdin)
            file.seek(0)
            return subprocess.run(
                ["git", *words], cwd=work, env=env, stdin=file, check=True, capture_output=True
            ).stdout

    # One pack, since many small files are slow on a shared disk and count against its quota.
    settings = ["-c", "fastimport.unpackLimit=0"]
    git(*settings, "fast-import", "--quiet", "--depth=0", stdin=_history(checkout, work, ignored))
    (folder / _DRAFT).rename(folder / "refs/replace" / checkout.commit)
    # A ref counts as broken unless some object has its id. git reads the replacement instead.
    stand_in = git("cat-file", "commit", f"refs/replace/{checkout.commit}")
    _write_object(folder, checkout.commit, b"commit %d\0%b" % (len(stand_in), stand_in))
    tagger = ["-c", "user.name=packjob", "-c", "user.email=unknown"]
    for tag in checkout.tags:
        message = ["-m", tag.name] if tag.is_annotated else []
        git(*tagger, "tag", "-f", *message, "--", tag.name, f"HEAD~{tag.distance}")
    git("read-tree", "HEAD")
    if checkout.added:
        names = (os.fsencode(f"{name}\0") for name in checkout.added)
        git("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=names)
    git("update-index", "-q", "--refresh")


def _write_object(folder: Path, name: str, content: bytes) -> None:
    (path := folder / "objects" / name[:2] / name[2:]).parent.mkdir(exist_ok=True)
    path.write_bytes(zlib.compress(content))


def _history(checkout: Checkout, work: Path, ignored: list[str]) -> Iterator[bytes]:
    """Yield the stand-in commits as input for `git fast-import`."""

    def commit(author: str, message: str) -> bytes:
        who = f"{author} <>".lstrip()
        head = f"commit {_DRAFT}\nauthor {who} {checkout.author_time}\n"
        head += f"committer {who} {checkout.commit_time}\n"
        return os.fsencode(head) + _data(os.fsencode(f"{message}\n"))

    earlier = commit("packjob", "[packjob does not send earlier commits]")
    yield earlier * max((tag.distance for tag in checkout.tags), default=0)
    yield commit(checkout.author, checkout.subject)
    changed = {*checkout.edited, *checkout.deleted}
    skipped = {work / name for name in (*ignored, *changed, *checkout.added, *checkout.untracked)}
    for path in files.walk(work, skipped.__contains__):
        name = str(path.relative_to(work))
        if path.is_symlink():
            yield _file(name, 0o120000, os.fsencode(os.readlink(path)))
        elif path.is_file():
            mode = 0o100755 if path.stat().st_mode & 0o100 else 0o100644
            yield _file(name, mode, path.read_bytes())
    for name in sorted(changed):
        is_program = os.access(work / name, os.X_OK)
        yield _file(name, 0o100755 if is_program else 0o100644, _NOT_SENT)


def _file(name: str, mode: int, content: bytes) -> bytes:
    quoted = re.sub(rb'["\\\n]', lambda found: b"\\%03o" % found[0][0], os.fsencode(name))
    return b'M %o inline "%b"\n%b' % (mode, quoted, _data(content))


def _data(content: bytes) -> bytes:
    return b"data %d\n%b\n" % (len(content), content)
