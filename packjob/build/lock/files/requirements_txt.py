"""Read a requirements file and the files that it includes. uv parses each line."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from packjob import text
from packjob.build.lock.files import conda_list, freeze
from packjob.build.lock.files.requirements import Line, Requirements
from packjob.errors import InputError

MAX_FILES = 100

_INCLUDE = re.compile(r"(-r|-c|--requirement|--constraint)[\s=]*(.+)")
_LINKS = re.compile(r"(?:-f|--find-links)[\s=]*(.+)")
# These options affect how pip installs, not what; uv refuses most of them.
_INSTALL_OPTIONS = re.compile(
    r"(?:^|\s)(?:--(?:prefer-binary|require-hashes|no-cache-dir|no-build-isolation|user|upgrade)"
    r"|-U|--(?:use-feature|global-option|install-option|config-settings)[\s=]+(?:\".*?\"|\S+))"
    r"(?=\s|$)"
)


def statements(folder: Path, name: str) -> dict[str, list[str]]:
    return {name: []} | by_file(line for line, _ in follow(folder, _read(folder, name)))


def requirements(folder: Path, name: str, extras: list[str]) -> Requirements:
    lines = _read(folder, name)
    requested = Requirements()
    if conda_list.is_one(lines):
        lines = conda_list.take(lines, requested)
    take(folder, lines, requested)
    return requested


def take(folder: Path, lines: list[Line], requested: Requirements) -> None:
    """Add pip's lines to `requested`, as if they were one file in the project's folder."""
    for line, is_constraint in follow(folder, lines):
        if _local_include(line.text):
            continue
        words = re.sub(
            r"^(?:-e|--editable)[\s=]*(?=git\+)", "", _INSTALL_OPTIONS.sub("", line.text)
        )
        # pip took `>=1.4.*` for years, and uv refuses it.
        words = re.sub(r"([<>]=? ?\d[\d.]*)\.\*", r"\1", words)
        if links := _LINKS.fullmatch(words):
            local = folder / Path(line.file).parent / links[1].strip("\"'")
            words = f"--find-links {local.resolve().as_uri()}" if local.exists() else words
        if words and (kept := freeze.repaired(Line(line.file, words.strip()), requested.repairs)):
            (requested.constraints if is_constraint else requested.pip).append(kept)


def follow(folder: Path, lines: list[Line]) -> Iterator[tuple[Line, bool]]:
    """Yield each line, including those of included files, and whether it is only a constraint."""
    seen: set[tuple[str, bool]] = set()
    waiting = [(line, False) for line in reversed(lines)]
    while waiting:
        line, is_constraint = waiting.pop()
        yield line, is_constraint
        if include := _local_include(line.text):
            path = include[2].strip("\"'").removeprefix("file:").replace("\\", "/")
            other = os.path.normpath(Path(line.file).parent / path)
            if not (folder / other).is_file():
                raise InputError(f'{line.file}: "{line.text}": there is no {other}.')
            if (key := (other, is_constraint or include[1].startswith(("-c", "--c")))) not in seen:
                seen.add(key)
                waiting += [(each, key[1]) for each in reversed(_read(folder, other))]
            if len(seen) > MAX_FILES:
                raise InputError(f"{other}: over {MAX_FILES} files include each other. Join some.")


def by_file(lines: Iterable[Line]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for line in lines:
        found.setdefault(line.file, []).append(line.text)
    return found


def split(name: str, source: str) -> list[Line]:
    """Return the lines with comments removed, continuations joined and whitespace normalized."""
    bare = (re.split(r"(?:^|\s)#", line, maxsplit=1)[0].strip() for line in source.splitlines())
    joined = "\n".join(bare).replace("\\\n", " ").removesuffix("\\")
    return [Line(name, " ".join(line.split())) for line in joined.splitlines() if line.strip()]


def _read(folder: Path, name: str) -> list[Line]:
    return split(name, text.read(folder / name))


def _local_include(line: str) -> re.Match[str] | None:
    return None if "://" in line else _INCLUDE.fullmatch(line)
