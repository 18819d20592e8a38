"""Mix the code of two runs: the commits between them, and then the files that still differ."""

import functools
import os
import re
from collections.abc import Iterator, Set
from pathlib import Path, PurePosixPath

from packjob import git, progress
from packjob.checks.bisect import snapshots
from packjob.checks.bisect.ends import Difference, End
from packjob.checks.bisect.snapshots import File, Files
from packjob.checks.diff import Change
from packjob.store.cache import Cache
from packjob.store.selection import exclusions
from packjob.store.selection.git_changes import Changes
from packjob.submission import checkouts
from packjob.submission.bundle import JobBundle


class Code:
    """A commit's code is the good snapshot with what git says has changed since.

    So it keeps the files that git does not have, such as submodules and editable libraries.
    """

    def __init__(self, project: Path, good: End, bad: End, cache: Cache) -> None:
        self._project, self._good, self._bad, self._cache = project, good, bad, cache
        self._good_files, good_folders = snapshots.read(good.original.code, cache)
        self._bad_files, bad_folders = snapshots.read(bad.original.code, cache)
        # Git has no empty folders. One that held files would become an importable package.
        filled = {
            str(it) for name in (*self._good_files, *self._bad_files) for it in Path(name).parents
        }
        self._folders = (good_folders | bad_folders) - filled
        self._path = _commits_between(project, good.record.git_commit, bad.record.git_commit)
        self.commits: list[Difference] = [
            (Change("job", "git commit", before, after),)
            for before, after in zip(self._path, self._path[1:], strict=False)
        ]
        last = self._files_at(len(self.commits))
        self.files: list[Difference] = [
            (Change("code", name, _text(last.get(name)), _text(self._bad_files.get(name))),)
            for name in sorted(last.keys() | self._bad_files.keys())
            if last.get(name) != self._bad_files.get(name)
        ]

    def mixed(self, applied: Set[Difference]) -> JobBundle:
        count = sum(commit in applied for commit in self.commits)
        files = self._files_at(count)
        for name in (each[0].name for each in self.files if each in applied):
            files.pop(name, None)
            files |= {name: self._bad_files[name]} if name in self._bad_files else {}
        ends = [(self._good, self._good_files), (self._bad, self._bad_files)]
        for end, own in reversed(ends) if count else ends:
            if files == own:
                return JobBundle.of_record(end.record, end.original.code, self._cache)
        record, code = self._good.record, snapshots.write(files, self._folders, self._cache)
        bundle = JobBundle.of_record(record, code, self._cache)
        if not count:
            return JobBundle(bundle.agent, code, {}, record.git_commit, True, record.checkout)
        commit = self._path[count]
        checkout = checkouts.describe(self._project, Changes(commit, set(), set(), set()))
        return JobBundle(bundle.agent, code, {}, commit, None, checkout)

    def subject(self, commit: str) -> str:
        return git.query(self._project, "log", "-1", "--format=%s", commit, "--").strip()

    def _files_at(self, count: int) -> Files:
        files = dict(self._good_files)
        if not count:
            return files
        first, entries = self._entries(self._path[0]), self._entries(self._path[count])
        for name in first.keys() - entries.keys():
            files.pop(name, None)
        for name, entry in entries.items():
            is_new = entry != first.get(name) and not self._is_left_out(name)
            if is_new and (file := self._file(name, entry)):
                files[name] = file
        return files

    def _is_left_out(self, name: str) -> bool:
        """Whether a file is an input, or a run was sent without it although git had it."""
        parents = set(map(str, PurePosixPath(name).parents))
        inputs = {os.path.normpath(path) for end in (self._good, self._bad) for path in end.inputs}
        is_sent = name in self._good_files or name in self._bad_files
        is_tracked = any(name in self._entries(self._path[index]) for index in (0, -1))
        return not is_sent and (is_tracked or bool(inputs & parents))

    @functools.lru_cache(maxsize=8)  # noqa: B019 (a process has one instance)
    def _entries(self, commit: str) -> dict[str, git.Entry]:
        return {
            path.relative_to(self._project).as_posix(): entry
            for path, entry in git.committed(self._project, commit).items()
            if entry.mode != git.SUBMODULE
        }

    @functools.lru_cache(maxsize=1024)  # noqa: B019
    def _file(self, name: str, entry: git.Entry) -> File | None:
        """Return a file as a checkout would have it, unless it may hold a secret."""
        filters = ["--filters", f"--path={self._prefix}{name}"]
        words = ["blob"] if entry.mode == git.LINK else filters
        content = os.fsencode(git.query(self._project, "cat-file", *words, entry.id))
        with self._cache.workspace() as folder:
            (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
            parts = [path, *(folder / parent for parent in Path(name).parents[:-1])]
            return None if any(map(exclusions.is_secret, parts)) else File(entry.mode, content)

    @functools.cached_property
    def _prefix(self) -> str:
        return git.query(self._project, "rev-parse", "--show-prefix").removesuffix("\n")


def _commits_between(project: Path, good: str | None, bad: str | None) -> list[str]:
    """List the commits from `good` back to where the two histories part, and on to `bad`."""
    if not (good and bad) or good == bad:
        return []
    for commit in (good, bad):
        is_id = re.fullmatch(r"[0-9a-f]{40,64}", commit)
        if not (
            is_id and git.query(project, "rev-parse", "-q", "--verify", f"{commit}^{{commit}}")
        ):
            progress.say(f"The repository lacks commit {commit[:8]}, so files are mixed instead.")
            return []

    def listed(*words: str) -> Iterator[list[str]]:
        lines = git.query(project, "rev-list", "--first-parent", *words, "--").splitlines()
        return (line.split() for line in lines)

    back = [ids[1] for ids in listed("--parents", f"{bad}..{good}") if ids[1:]]
    forward = [ids[0] for ids in listed("--reverse", f"{good}..{bad}")]
    path = [good, *back, *forward]
    return path if path[-1] == bad else [*path, bad]


def _text(file: File | None) -> str | None:
    return str(file) if file else None
