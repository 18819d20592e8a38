"""Parse the command-line flags that describe a job."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Self

from packjob.errors import InputError
from packjob.spec.parsing.document import Document
from packjob.spec.parsing.schema import VARIABLE, Line, Variables
from packjob.spec.resources import Count, Repeats, Request
from packjob.spec.sweeps import ranges
from packjob.spec.sweeps.ranges import Distribution
from packjob.spec.tables.project_file import Account, Platform, Priority, Retries

_QUOTED = re.compile(r'\s*"((?:[^"]|"")*)"\s*(?=,|\Z)')
_CLOSERS = {"(": ")", "[": "]", "{": "}"}


class Flags(Request):
    name: Line | None = None
    account: Account | None = None
    priority: Priority | None = None
    platform: Platform | None = None
    repeat: Repeats | None = None
    at_once: Count | None = None
    retries: Retries | None = None
    samples: Repeats | None = None
    nix: bool = False
    env: Variables = {}

    @classmethod
    def parse(cls, given: Mapping[str, str | None], env: Sequence[str] = ()) -> Self:
        data: dict[str, object] = {key: text for key, text in given.items() if text is not None}
        data["env"] = pairs("--env", env)
        return cls.of(Document("flags", data), lambda keys: f"--{keys[0]}".replace("_", "-"))


def pairs(flag: str, given: Sequence[str]) -> dict[str, str]:
    for pair in given:
        if "=" not in pair:
            raise InputError(f'{flag}: "{pair}" has no value. Write {pair}=VALUE.')
    return dict(pair.split("=", 1) for pair in given)


def lists(given: Sequence[str]) -> dict[str, list[str] | Distribution]:
    """Return the values of each `--sweep K=a,b`. A name that is given twice gets both lists."""
    parts: dict[str, list[list[str] | Distribution]] = {}
    for pair in given:
        name, _, text = pair.partition("=")
        if not re.fullmatch(VARIABLE, name := name.strip()):
            raise InputError(f'--sweep: "{pair}" does not start with a name. Write NAME=A,B.')
        if not text.strip():
            raise InputError(f'--sweep: "{name}" has no values. Write {name}=A,B.')
        parts.setdefault(name, []).extend(_split(name, text))
    return {name: _joined(name, own) for name, own in parts.items()}


def _joined(name: str, parts: list[list[str] | Distribution]) -> list[str] | Distribution:
    listed = [part for part in parts if isinstance(part, list)]
    if len(listed) == len(parts):
        return list(dict.fromkeys(value for part in listed for value in part))
    if parts[1:]:
        raise InputError(f"--sweep: {name} has a distribution and other values. Keep one kind.")
    return parts[0]


def _split(name: str, text: str) -> Iterator[list[str] | Distribution]:
    start = 0
    while start <= len(text):
        if quoted := _QUOTED.match(text, start):
            end, value = quoted.end(), quoted[1].replace('""', '"')
        elif not (value := text[start : (end := _end_of_value(name, text, start))].strip()):
            raise InputError(
                f'--sweep: {name}={text} has an empty value. Remove the comma, or write "" for it.'
            )
        yield [value] if quoted else ranges.of_flag(name, value)
        start = end + 1


def _end_of_value(name: str, text: str, start: int) -> int:
    """Return the index of the first comma outside brackets, or the end of the text."""
    closers: list[str] = []
    for index, char in enumerate(text[start:], start):
        if char in _CLOSERS:
            closers.append(_CLOSERS[char])
        elif closers[-1:] == [char]:
            closers.pop()
        elif char == "," and not closers:
            return index
    if closers and "," in text[start:]:
        raise InputError(
            f'--sweep: {name}={text} has a bracket that is never closed. Add the "{closers[-1]}", '
            "or put that value in double quotes."
        )
    return len(text)
