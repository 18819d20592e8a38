"""What the command line says of a job."""

import re
from collections.abc import Mapping, Sequence
from typing import Self

from packjob.errors import InputError
from packjob.spec.document import Document
from packjob.spec.project_file import Account, Platform, Priority, Retries
from packjob.spec.resources import Count, Repeats, Request
from packjob.spec.schema import NAME, Line, Variables

_ITEM = re.compile(r'\s*(?:"((?:[^"]|"")*)"\s*|([^,]*)),')


class Flags(Request):
    name: Line | None = None
    account: Account | None = None
    priority: Priority | None = None
    platform: Platform | None = None
    repeat: Repeats | None = None
    at_once: Count | None = None
    retries: Retries | None = None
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


def lists(given: Sequence[str]) -> dict[str, list[str]]:
    """The values of each `--sweep K=a,b`. A name that is given twice has those of both."""
    found: dict[str, list[str]] = {}
    for pair in given:
        name, _, text = pair.partition("=")
        if not re.fullmatch(NAME, name := name.strip()):
            raise InputError(f'--sweep: "{pair}" does not start with a name. Write NAME=A,B.')
        found[name] = list(dict.fromkeys([*found.get(name, []), *_items(name, text)]))
    return found


def _items(name: str, text: str) -> list[str]:
    if not text.strip():
        raise InputError(f'--sweep: "{name}" has no values. Write {name}=A,B.')
    if re.fullmatch(r"\s*\[.*,.*\]\s*", text):
        raise InputError(
            f"--sweep: {name}={text} would be cut at its commas, brackets and all. "
            "Leave them out, or put each value that has them in double quotes."
        )
    items = [found.groups() for found in _ITEM.finditer(f"{text},")]
    if any(quoted is None and not bare.strip() for quoted, bare in items):
        raise InputError(
            f'--sweep: {name}={text} has an empty value. Remove the comma, or write "" for it.'
        )
    return [bare.strip() if quoted is None else quoted.replace('""', '"') for quoted, bare in items]
