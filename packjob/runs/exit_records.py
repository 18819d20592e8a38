"""Read the exit records in the units' folders. A damaged record is read as None."""

import json
from collections.abc import Sequence
from contextlib import suppress

from packjob import records
from packjob.agent.records import Exit
from packjob.errors import NewerFormatError
from packjob.runs.layout import RunLayout
from packjob.runs.unit import RunUnit
from packjob.transport.base import Transport


def exits(transport: Transport, folder: str, units: Sequence[RunUnit]) -> dict[str, Exit | None]:
    """Return the exit record of each unit that has one."""
    found = {}
    for unit, text in read_each(transport, folder, units, RunLayout().exit_record):
        if (version := _version(text)) > Exit.VERSION:
            name = f"{unit.run.name}/{unit.layout.exit_record}"
            raise NewerFormatError(name, version, Exit.VERSION)
        found[unit.name] = records.validated(Exit.parse(text))
    return found


def read_each(
    transport: Transport, folder: str, units: Sequence[RunUnit], file: str
) -> list[tuple[RunUnit, bytes]]:
    """Read a file of each unit that has it, in one call."""
    found = transport.read_all(folder, [unit.prefix + file for unit in units])
    return [(unit, text) for unit in units if (text := found.get(unit.prefix + file))]


def _version(text: bytes) -> int:
    with suppress(ValueError, LookupError, TypeError):
        if isinstance(version := json.loads(text.decode(errors="replace"))["version"], int):
            return version
    return Exit.VERSION
