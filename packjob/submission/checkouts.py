"""Ask git what a job should know about the project's commit."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from packjob import credentials, git, tokens
from packjob.agent.checkout import Checkout, Tag
from packjob.store.selection.git_changes import Changes

# A URL, an email address, or the remote that git names in the subject of a merge.
_ADDRESS = re.compile(r"\S+(://|@)\S+|(?<=' of )\S+")
_MAX_SUBJECT = 200


def describe(project: Path, changes: Changes | None) -> Checkout | None:
    """Return None without a commit."""
    if changes is None:
        return None
    fields = "--format=%H%x00%h%x00%an%x00%ad%x00%cd%x00%s"
    options = ["--no-show-signature", "--encoding=UTF-8", "--date=raw"]
    logged = git.query(project, "log", "-1", fields, *options, changes.commit, "--")
    commit, short, author, author_time, commit_time, subject = logged.split("\0", 5)
    branch = git.query(project, "symbolic-ref", "--quiet", "HEAD").strip()
    staged = changes.new.intersection(git.tracked(project)) if changes.new else set()

    def names(paths: Iterable[Path]) -> list[str]:
        return sorted(path.relative_to(project).as_posix() for path in paths)

    return Checkout(
        commit=commit,
        branch=branch.removeprefix("refs/heads/") or None,
        subject=_public(subject.strip())[:_MAX_SUBJECT],
        author=_public(author),
        author_time=author_time or "0 +0000",  # git shows a damaged date as nothing
        commit_time=commit_time or "0 +0000",
        short_digits=len(short),
        tags=list(dict.fromkeys(_tags(project, commit))),
        edited=names(changes.edited),
        deleted=names(changes.deleted),
        added=names(staged),
        untracked=names(changes.new - staged),
    )


def _tags(project: Path, commit: str) -> Iterator[Tag]:
    """Yield the nearest annotated tag, the nearest of any kind, and the nearest version tag."""
    listing = "--format=%(refname:strip=2) %(objecttype)"
    kinds = dict(
        re.findall(r"(.+) (\w+)", git.query(project, "for-each-ref", listing, "refs/tags"))
    )
    for options in ([], ["--tags"], ["--tags", "--match=*[0-9].[0-9]*"]) if kinds else ():
        described = git.query(project, "describe", "--always", "--long", *options, commit)
        found = re.fullmatch(r"(.+)-(\d+)-g[0-9a-f]+\n", described)
        if found and found[1] in kinds:
            yield Tag(found[1], int(found[2]), kinds[found[1]] == "tag")


def _public(text: str) -> str:
    if tokens.is_in(text.encode(errors="replace")) or any(credentials.find_all(text)):
        return "[withheld]"
    return _ADDRESS.sub("[address]", text)
