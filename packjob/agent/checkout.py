"""Describe the git checkout that a snapshot was taken from."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Tag:
    name: str
    distance: int  # the number of commits since it
    is_annotated: bool


@dataclass(frozen=True)
class Checkout:
    """What a job may learn from git. It has no file's content, and no address of any kind."""

    commit: str
    branch: str | None
    subject: str
    author: str
    author_time: str  # as git stores it: seconds since 1970, and the time zone
    commit_time: str
    short_digits: int
    tags: list[Tag] = field(default_factory=list)  # those that `git describe` would name
    # How the snapshot differs from the commit, by each file's path in it.
    edited: list[str] = field(default_factory=list)
    deleted: list[str] = field(default_factory=list)
    added: list[str] = field(default_factory=list)
    untracked: list[str] = field(default_factory=list)
