"""Apply the ignore files of a folder, both git's and packjob's."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from pathspec import GitIgnoreSpec

from packjob import git, text

OWN_FILE = ".packjobignore"


@dataclass(frozen=True)
class _Rules:
    base: Path
    patterns: GitIgnoreSpec
    is_packjobs: bool


@dataclass(frozen=True)
class Ignores:
    """Holds several ignore files. If two have a pattern for a path, the later one decides."""

    files: tuple[_Rules, ...] = ()

    @classmethod
    def above(cls, project: Path) -> Self:
        """Read the ignore files of a repository around the project, unless it ignores all of it."""
        top = git.top(project)
        ignores = cls(_read(top, [top / ".git/info/exclude"]))
        for folder in reversed((project, *project.parents)):
            if folder != top and top in folder.parents and ignores.matches(folder):
                return cls()
            if folder != project and folder.is_relative_to(top):
                ignores = ignores.entering(folder)
        return ignores

    def with_git_settings(self, folder: Path) -> Self:
        """Add the user's global ignore file and info/exclude, which have the lowest priority."""
        top, added = git.top(folder), list[_Rules]()
        for rules in _read(top, git.exclude_files(folder)):
            patterns = rules.patterns.patterns
            # The user asked for this folder, so a pattern for it does not hide what is in it.
            if folder != top and _matches([rules], folder):
                name = f"{folder.relative_to(top).as_posix()}/"
                patterns = [pattern for pattern in patterns if not pattern.match_file(name)]
            added.append(replace(rules, patterns=GitIgnoreSpec(patterns)))
        return type(self)((*added, *self.files))

    def entering(self, folder: Path) -> Self:
        return type(self)(self.files + _read(folder, [folder / ".gitignore", folder / OWN_FILE]))

    def matches(self, path: Path) -> bool:
        return _matches(self.files, path)

    def matches_even_if_tracked(self, path: Path) -> bool:
        return _matches([rules for rules in self.files if rules.is_packjobs], path)


def global_patterns(project: Path) -> GitIgnoreSpec:
    """Return the patterns of the user's global ignore file."""
    found = _read(project, git.exclude_files(project)[:1])
    return found[0].patterns if found else GitIgnoreSpec([])


def _matches(files: Iterable[_Rules], path: Path) -> bool:
    slash = "/" if path.is_dir() and not path.is_symlink() else ""
    for rules in reversed([*files]):
        is_ignored = rules.patterns.check_file(
            path.relative_to(rules.base).as_posix() + slash
        ).include
        if is_ignored is not None:
            return is_ignored
    return False


def _read(base: Path, files: Iterable[Path]) -> tuple[_Rules, ...]:
    return tuple(
        _Rules(
            base,
            GitIgnoreSpec.from_lines(filter(_is_pattern, text.read(file).splitlines())),
            file.name == OWN_FILE,
        )
        for file in files
        if file.is_file()
    )


def _is_pattern(line: str) -> bool:
    """Return whether a line is valid. git skips one that is not, such as `build\\`."""
    try:
        GitIgnoreSpec.from_lines([line])
    except (ValueError, re.error):
        return False
    return True
