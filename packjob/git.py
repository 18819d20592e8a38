"""Query git about a project. No call changes the project's repository."""

import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime
from pathlib import Path

from packjob.errors import InputError

PLAIN, EXECUTABLE, LINK, SUBMODULE = "100644", "100755", "120000", "160000"

# Other variables, such as the GIT_DIR that a hook is given, would point git at another repository.
_PASSED = re.compile(r"(?!GIT_)|GIT_(CONFIG_|EXEC_PATH|TEST_)")
_PATHS_PER_CALL = 200
_MAX_COMMITS = 1000


@dataclass(frozen=True)
class Entry:
    """Describes a file or a submodule in a commit."""

    mode: str
    id: str


@dataclass(frozen=True)
class Commit:
    id: str
    day: date


def top(folder: Path) -> Path:
    """Return the root of the repository that contains a folder, or else the folder itself."""
    return next((each for each in (folder, *folder.parents) if (each / ".git").exists()), folder)


def commit(folder: Path) -> str | None:
    return query(folder, "rev-parse", "--verify", "--quiet", "HEAD").strip() or None


def tracked(folder: Path) -> list[Path]:
    """List the files and submodules in a folder that are in git's index."""
    return [folder / name for name in query(folder, "ls-files", "-z").split("\0") if name]


def is_ignored(path: Path) -> bool:
    return bool(query(path.parent, "check-ignore", "--", path.name))


def committed(folder: Path, revision: str) -> dict[Path, Entry]:
    """List a commit's entries in a folder, or nothing if the repository lacks the commit."""
    if not query(folder, "rev-parse", "--verify", "--quiet", f"{revision}^{{commit}}"):
        return {}
    rows = re.findall(r"(\d+) \w+ (\w+)\t([^\0]+)", query(folder, "ls-tree", "-rz", revision))
    return {folder / name: Entry(mode, object_id) for mode, object_id, name in rows}


def object_ids(folder: Path, files: Sequence[Path]) -> list[str]:
    """Return the ids that the files would be committed under, after filters and line-end
    conversion.
    """
    batches = (files[n : n + _PATHS_PER_CALL] for n in range(0, len(files), _PATHS_PER_CALL))
    return [
        each for batch in batches for each in query(folder, "hash-object", *map(str, batch)).split()
    ]


def commits(folder: Path, patterns: Sequence[str]) -> list[Commit]:
    """List the commits that changed matching files in a folder, by the latest author's date."""
    if not commit(folder):
        return []
    words = ["--no-merges", f"--max-count={_MAX_COMMITS}", "--format=%H %at", "HEAD"]
    rows = re.findall(r"(?m)^(\w+) (\d{1,11})$", query(folder, "rev-list", *words, "--", *patterns))
    rows.sort(key=lambda row: -int(row[1]))
    return [Commit(id_, datetime.fromtimestamp(int(time), UTC).date()) for id_, time in rows]


def changed_lines(folder: Path, revisions: Sequence[str], patterns: Sequence[str]) -> int:
    """Count the lines that differ between two commits, or one commit and the working tree."""
    command = ["diff-index"] if len(revisions) == 1 else ["diff-tree", "-r"]
    listing = query(folder, *command, "--numstat", "-w", *revisions, "--", *patterns)
    return sum(max(map(int, row)) for row in re.findall(r"(?m)^(\d+)\t(\d+)\t", listing))


def content(folder: Path, revision: str, name: str) -> bytes:
    """Return a file as a commit has it, or nothing if it lacks the file."""
    row = query(folder, "ls-tree", revision, "--", name).split()
    return os.fsencode(query(folder, "cat-file", "blob", row[2])) if row[1:2] == ["blob"] else b""


def records_modes(folder: Path) -> bool:
    return query(folder, "config", "--bool", "core.fileMode").strip() != "false"


def exclude_files(folder: Path) -> list[Path]:
    """List the user's global ignore file and then the repository's. They need not exist."""
    root = top(folder)
    settings = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git")
    local = query(root, "rev-parse", "--git-path", "info/exclude").splitlines()
    if shutil.which("git"):
        cwd = root if local else Path(root.anchor)  # a broken .git would hide the user's settings
        named = _run(cwd, "config", "-z", "--path", "core.excludesFile").split("\0")[:-1]
    else:
        named = _excludes_files_without_git(settings)
    return [root / path for path in (named[-1] if named else settings / "ignore", *local)]


def _excludes_files_without_git(settings: Path) -> list[str]:
    """Parse git's config directly. A shared home folder has it even where git is not installed."""
    chosen = os.environ.get("GIT_CONFIG_GLOBAL")
    files = [Path(chosen)] if chosen else [settings / "config", Path.home() / ".gitconfig"]
    source = "\n".join(os.fsdecode(file.read_bytes()) for file in files if file.is_file())
    values = re.findall(r'(?im)^\s*excludesfile\s*=[ \t]*"?([^"#;\n]*)', source)
    return [os.path.expanduser(value.strip()) for value in values]  # noqa: PTH111


def query(folder: Path, *words: str, stdin: str = "") -> str:
    """Run git and return its output, or "" outside a repository."""
    if not ((root := top(folder)) / ".git").exists():
        return ""
    if not shutil.which("git"):
        raise InputError(
            f"{root} is a git repository, and only git can tell which of its files are tracked "
            "or ignored. Install git."
        )
    return _run(folder, *words, stdin=stdin)


def _run(folder: Path, *words: str, stdin: str = "") -> str:
    root = top(folder)
    env = {name: value for name, value in os.environ.items() if _PASSED.match(name)}
    env |= {"GIT_OPTIONAL_LOCKS": "0", "GIT_DISCOVERY_ACROSS_FILESYSTEM": "1", "LC_ALL": "C"}
    env["GIT_CEILING_DIRECTORIES"] = str(root.parent)
    done = subprocess.run(
        ["git", "-c", "core.fsmonitor=false", *words],
        cwd=folder,
        env=env,
        input=os.fsencode(stdin),
        capture_output=True,
    )
    report = os.fsdecode(done.stderr).strip()
    # Status 1 means "not found". A copied worktree has a .git that points to no repository.
    if done.returncode not in (0, 1) and "not a git repository" not in report:
        raise InputError(
            f"{root}: git cannot read the repository, so packjob cannot tell which files are "
            f"tracked or ignored. Make `git status` work there. git says:\n{report}"
        )
    return os.fsdecode(done.stdout)
