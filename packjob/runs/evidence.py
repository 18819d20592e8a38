"""What the agent has left in units' folders. A record that is damaged counts as none."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, TypeVar

from pydantic import TypeAdapter

from packjob.errors import NewerFormatError
from packjob.node.protocol import EXIT_RECORD, PROGRESS, Exit, Progress
from packjob.runs.member import Member
from packjob.runs.receipt import LARGEST
from packjob.schedulers.hosts.host import Host

Record = TypeVar("Record", Exit, Progress)

_LATEST_S = 1 << 40
_ADAPTERS: dict[type, TypeAdapter[Any]] = {kind: TypeAdapter(kind) for kind in (Exit, Progress)}


def exits(host: Host, there: str, units: Sequence[Member]) -> dict[str, Exit | None]:
    """By unit, where it has the file."""
    found = {}
    for unit, text in _read(host, there, units, EXIT_RECORD):
        if (version := _version(text)) > Exit.VERSION:
            name = f"{unit.run.name}/{unit.prefix}{EXIT_RECORD}"
            raise NewerFormatError(name, version, Exit.VERSION)
        found[unit.name] = _sound(Exit.parse(text))
    return found


def progress(host: Host, there: str, units: Sequence[Member]) -> dict[str, Progress | None]:
    """By unit, where it has the file."""
    texts = _read(host, there, units, f"scratch/{PROGRESS}")
    return {unit.name: _sound(Progress.parse(text)) for unit, text in texts}


def _read(host: Host, there: str, units: Sequence[Member], file: str) -> list[tuple[Member, bytes]]:
    found = host.read_all(there, [unit.prefix + file for unit in units])
    return [(unit, text) for unit in units if (text := found.get(unit.prefix + file))]


def _version(text: bytes) -> int:
    with suppress(ValueError, LookupError, TypeError):
        if isinstance(version := json.loads(text.decode(errors="replace"))["version"], int):
            return version
    return Exit.VERSION


def _sound(record: Record | None) -> Record | None:
    """The agent has only the standard library, so its own parser looks at no value."""
    if record is None:
        return None
    try:
        checked: Record = _ADAPTERS[type(record)].validate_python(vars(record))
    except ValueError:
        return None
    return checked if all(map(_is_in_range, vars(checked).values())) else None


def _is_in_range(value: object) -> bool:
    if isinstance(value, float):  # a time
        return abs(value) < _LATEST_S
    return not isinstance(value, int) or abs(value) < LARGEST
