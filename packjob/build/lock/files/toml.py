"""Read a user's TOML, whose tables may be missing or have the wrong type."""

import json
import re
import tomllib
from pathlib import Path
from typing import Any

from packjob import text
from packjob.errors import InputError, suggestion

Table = dict[str, Any]

# tomllib's time grows with the square of a key's parts.
MAX_KEY_PARTS = 100
_PART = r"""(?:[\w-]++|"(?:[^"\\]|\\.)*+"|'[^']*+')"""
_DEEP_KEY = re.compile(rf"(?:\.[ \t]*+{_PART}[ \t]*+){{{MAX_KEY_PARTS}}}")


def read(folder: Path, name: str) -> Table:
    """Parse a file. Return an empty table if it does not exist."""
    return parse(text.read(folder / name), name) if (folder / name).is_file() else {}


def parse(source: str, name: str) -> Table:
    for number, line in enumerate(lines := text.lines(source), 1):
        if _DEEP_KEY.search(line):
            raise InputError(
                f"{name}:{number}: a key has more than {MAX_KEY_PARTS} parts. "
                "Check that it is the right file."
            )
    try:
        return tomllib.loads("\n".join(lines))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name}: invalid TOML: {error}") from None


def table(parent: Table, *keys: str) -> Table:
    for key in keys:
        parent = child if isinstance(child := parent.get(key), dict) else {}
    return parent


def tables(parent: Table, key: str) -> list[Table]:
    listed = parent.get(key)
    return [item for item in listed if isinstance(item, dict)] if isinstance(listed, list) else []


def texts(parent: Table, key: str, name: str) -> list[str]:
    listed = parent.get(key, [])
    if not isinstance(listed, list) or not all(isinstance(item, str) for item in listed):
        raise InputError(f'{name}: `{key}` is not a list of strings. Write it as ["a", "b>=1"].')
    return [" ".join(item.split()) for item in listed if item.strip()]


def of_extras(groups: Table, extras: list[str], name: str) -> list[str]:
    """Return the requirements of the chosen extras."""
    for extra in extras:
        if extra not in groups:
            remedy = suggestion(extra, groups) if groups else "Remove environment.extras."
            raise InputError(f'{name}: it has no extra "{extra}". {remedy}')
    return [each for extra in extras for each in texts(groups, extra, name)]


def uv_indexes(data: Table) -> list[Table]:
    indexes = tables(table(data, "tool", "uv"), "index")
    return [index for index in indexes if isinstance(index.get("url"), str)]


def settings(parent: Table, *keys: str) -> list[str]:
    """Return one line for each entry of a table."""
    return [
        f"{'.'.join([*keys, key])} = {json.dumps(value, sort_keys=True, default=str)}"
        for key, value in table(parent, *keys).items()
    ]
