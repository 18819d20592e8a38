"""Find secrets in an archive that is about to be shared."""

import os
import tarfile
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePath

from packjob import credentials, progress, tokens
from packjob.errors import InputError
from packjob.spec.plan import Plan
from packjob.spec.units import Unit
from packjob.store.selection import token_files

MAX_NAMED = 10
REMEDY = "Take it out and pass it with `secrets:`, or list the file in .packjobignore."
UNIT_REMEDY = "Take it out and pass it with `secrets:`."


def in_code(archive: Path) -> Iterator[str]:
    """Yield the names of the token files, and of other files that contain a token."""
    return _members(archive, is_data=False)


def in_input(archive: Path) -> Iterator[str]:
    """Search like `in_code`, but read only the start of large files, which are data."""
    return _members(archive, is_data=True)


def in_units(units: Iterable[Unit]) -> Iterator[str]:
    """Yield the names of the variables and commands that contain a token."""
    texts = set[tuple[str, str]]()
    for unit in units:
        values = [*unit.vars.items(), *(p for part in unit.with_roles for p in part.env.items())]
        texts |= {(f"the variable {name}", f"{name}={value}") for name, value in values}
        texts |= {("the command", " ".join(part.command)) for part in unit.with_roles}
    return (name for name, text in sorted(texts) if tokens.is_in(text.encode(errors="replace")))


def passed_secrets(plan: Plan) -> list[str]:
    """Name the variables of the site's `pass_env` that look like secrets in this shell."""
    names = (name for step in plan.by_step() for name in step.pass_env)
    return [name for name in names if credentials.is_secret(name, os.environ.get(name, ""))]


def refuse(thing: str, names: Iterable[str], remedy: str) -> None:
    """Raise an error if `names` is not empty. `thing` is what would contain those files."""
    if found := list(dict.fromkeys(names)):
        named = progress.listed(found, MAX_NAMED)
        raise InputError(f"{thing} would hold what looks like a secret, in {named}. {remedy}")


def _members(archive: Path, is_data: bool) -> Iterator[str]:
    with tarfile.open(archive, encoding="utf-8") as tar:
        for member in tar:
            if not (file := tar.extractfile(member) if member.isfile() else None):
                continue
            path, head = PurePath(member.name), file.read(token_files.MAX_BYTES + 1)
            is_searched = not is_data or member.size <= token_files.MAX_BYTES
            if (
                any(map(token_files.is_secret_folder, path.parents))
                or token_files.is_token_file(path, head)
                or (is_searched and tokens.is_in(head + file.read()))
            ):
                yield member.name
