"""Override the keys at the top of packjob.yaml: by each step's own, or by Python keywords."""

import re
from collections.abc import Mapping
from dataclasses import replace

from packjob.errors import InputError
from packjob.spec.parsing.document import Blank, Document
from packjob.spec.steps.step import NAME

MAX_STEPS = 200

# A step's table of one of these names replaces the file's. Other tables are merged key by key.
_REPLACED = ("sweep", "roles")
_NOT_INHERITED = ("name", "version")
# A job has one of these two keys.
_ALTERNATIVES = {"command": "roles", "roles": "command"}


def split(source: Document) -> tuple[Document, dict[str, Document]]:
    """Return the file without its steps, and each step with the file's keys as its defaults."""
    if not isinstance(source.data, dict) or (tables := source.at("steps")) is None:
        return source, {}
    if not isinstance(tables, dict) or not tables:
        raise InputError(
            f"{source.place('steps')}: expected a table of steps by name. "
            "Write `prepare:` with that step's keys below it, and no dash before it."
        )
    if len(tables) > MAX_STEPS:
        raise InputError(
            f"{source.place('steps')}: there are more than {MAX_STEPS} steps. "
            "Write those that are alike as one step with a `sweep`."
        )
    defaults = {key: value for key, value in source.data.items() if key != "steps"}
    seen: dict[str, str] = {}
    for name, table in tables.items():
        place = source.place("steps", name)
        if not re.fullmatch(NAME, name):
            raise InputError(
                f"{place}: start a step's name with a letter, and use up to 40 letters, digits, "
                "_ and -."
            )
        if (other := seen.setdefault(name.lower(), name)) != name:
            raise InputError(f'{place}: it differs from "{other}" only in case. Rename one.')
        if not isinstance(table, dict):
            raise InputError(f"{place}: expected the step's keys. Write `command:` below it.")
    return replace(source, data=defaults), {
        name: _of_step(source, name, defaults, table) for name, table in tables.items()
    }


def with_keywords(source: Document, keywords: Mapping[str, object]) -> Document:
    """Apply a Python caller's keywords to the file, in the way of a step's own keys."""
    if not (keywords and isinstance(source.data, dict)):
        return source
    data = _overridden(source.data, keywords)
    kept = {key: value for key, value in data.items() if value is not None}
    return replace(source, data=kept, keywords=keywords)


def _overridden(defaults: Mapping[str, object], own: Mapping[str, object]) -> dict[str, object]:
    dropped = {_ALTERNATIVES[key] for key in own if key in _ALTERNATIVES}
    data = {key: value for key, value in defaults.items() if key not in dropped}
    for key, value in own.items():
        data[key] = value if key in _REPLACED else merged(data.get(key), value)
    return data


def _of_step(
    source: Document, name: str, defaults: dict[str, object], own: dict[str, object]
) -> Document:
    data = _overridden({k: v for k, v in defaults.items() if k not in _NOT_INHERITED}, own)
    lines = {keys: line for keys, line in source.lines.items() if keys[0] != "steps"}
    lines |= {
        keys[2:]: line
        for keys, line in source.lines.items()
        if keys[:2] == ("steps", name) and keys[2:]
    }
    kept = {key: value for key, value in data.items() if not isinstance(value, Blank)}
    return replace(source, data=kept, lines=lines, step=own)


def merged(default: object, own: object) -> object:
    if not (isinstance(default, dict) and isinstance(own, dict)):
        return default if isinstance(default, dict) and isinstance(own, Blank) else own
    return default | {key: merged(default.get(key), value) for key, value in own.items()}
