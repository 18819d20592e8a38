"""A user's TOML, whose tables may be missing or be something else."""

import json
import tomllib
from pathlib import Path
from typing import Any

from packjob import text
from packjob.errors import InputError

Table = dict[str, Any]


def read(folder: Path, name: str) -> Table:
    """Empty if there is no such file."""
    return parse(text.read(folder / name), name) if (folder / name).is_file() else {}


def parse(source: str, name: str) -> Table:
    try:
        return tomllib.loads("\n".join(text.lines(source)))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{name}: not valid TOML: {error}. Mend it.") from None


def table(parent: Table, *keys: str) -> Table:
    for key in keys:
        parent = child if isinstance(child := parent.get(key), dict) else {}
    return parent


def texts(parent: Table, key: str, name: str) -> list[str]:
    listed = parent.get(key, [])
    if not isinstance(listed, list) or not all(isinstance(item, str) for item in listed):
        raise InputError(f'{name}: `{key}` is not a list of texts. Write it as ["a", "b>=1"].')
    return [" ".join(item.split()) for item in listed if item.strip()]


def settings(parent: Table, *keys: str) -> list[str]:
    """A table's entries, a line each."""
    return [
        f"{'.'.join([*keys, key])} = {json.dumps(value, sort_keys=True, default=str)}"
        for key, value in table(parent, *keys).items()
    ]
