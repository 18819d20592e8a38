"""Read the agent's records in the units' folders. A damaged record is read as None."""

import json
import re
from collections.abc import Sequence
from contextlib import suppress

from packjob import records
from packjob.agent.records import Exit, Progress
from packjob.errors import NewerFormatError
from packjob.runs.layout import RunLayout
from packjob.runs.unit import RunUnit
from packjob.transport.base import Transport


def exits(transport: Transport, folder: str, units: Sequence[RunUnit]) -> dict[str, Exit | None]:
    """Return the exit record of each unit that has one."""
    found = {}
    for unit, text in _read(transport, folder, units, RunLayout().exit_record):
        if (version := _version(text)) > Exit.VERSION:
            name = f"{unit.run.name}/{unit.layout.exit_record}"
            raise NewerFormatError(name, version, Exit.VERSION)
        found[unit.name] = records.validated(Exit.parse(text))
    return found


def progress(
    transport: Transport, folder: str, units: Sequence[RunUnit]
) -> dict[str, Progress | None]:
    """Return the progress record of each unit that has one."""
    texts = _read(transport, folder, units, RunLayout().progress)
    return {unit.name: records.validated(Progress.parse(text)) for unit, text in texts}


def uploaded_progress(
    transport: Transport, folder: str, units: Sequence[RunUnit]
) -> dict[str, Progress | None]:
    """Do as `progress`, for jobs that work in a folder on their nodes."""
    texts = _read(transport, folder, units, Progress.UPLOADED)
    return {unit.name: records.validated(Progress.parse(text)) for unit, text in texts}


def unpacking(
    transport: Transport, folder: str, units: Sequence[RunUnit]
) -> dict[str, tuple[int, int]]:
    """Return the attempt and the percentage of each unit whose node is unpacking its image."""
    texts = _read(transport, folder, units, RunLayout.UNPACKING)
    found = ((unit, re.fullmatch(rb"(\d{1,9}) (\d{1,3})\n", text)) for unit, text in texts)
    return {unit.name: (int(line[1]), int(line[2])) for unit, line in found if line}


def _read(
    transport: Transport, folder: str, units: Sequence[RunUnit], file: str
) -> list[tuple[RunUnit, bytes]]:
    found = transport.read_all(folder, [unit.prefix + file for unit in units])
    return [(unit, text) for unit in units if (text := found.get(unit.prefix + file))]


def _version(text: bytes) -> int:
    with suppress(ValueError, LookupError, TypeError):
        if isinstance(version := json.loads(text.decode(errors="replace"))["version"], int):
            return version
    return Exit.VERSION
