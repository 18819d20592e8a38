"""What the agent has left in units' folders. A record that is damaged counts as none."""

import json
from collections.abc import Sequence
from contextlib import suppress

from packjob import records
from packjob.agent.protocol import EXIT_RECORD, PROGRESS
from packjob.agent.records import Exit, Progress
from packjob.errors import NewerFormatError
from packjob.runs.unit import RunUnit
from packjob.transport.base import Transport


def exits(host: Transport, there: str, units: Sequence[RunUnit]) -> dict[str, Exit | None]:
    """By unit, where it has the file."""
    found = {}
    for unit, text in _read(host, there, units, EXIT_RECORD):
        if (version := _version(text)) > Exit.VERSION:
            name = f"{unit.run.name}/{unit.prefix}{EXIT_RECORD}"
            raise NewerFormatError(name, version, Exit.VERSION)
        found[unit.name] = records.sound(Exit.parse(text))
    return found


def progress(host: Transport, there: str, units: Sequence[RunUnit]) -> dict[str, Progress | None]:
    """By unit, where it has the file."""
    texts = _read(host, there, units, f"scratch/{PROGRESS}")
    return {unit.name: records.sound(Progress.parse(text)) for unit, text in texts}


def _read(
    host: Transport, there: str, units: Sequence[RunUnit], file: str
) -> list[tuple[RunUnit, bytes]]:
    found = host.read_all(there, [unit.prefix + file for unit in units])
    return [(unit, text) for unit in units if (text := found.get(unit.prefix + file))]


def _version(text: bytes) -> int:
    with suppress(ValueError, LookupError, TypeError):
        if isinstance(version := json.loads(text.decode(errors="replace"))["version"], int):
            return version
    return Exit.VERSION
