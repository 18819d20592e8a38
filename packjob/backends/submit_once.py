"""Run a submit command at most once, and never after the job was reported as missing."""

from collections.abc import Sequence
from pathlib import Path

from packjob.transport import process
from packjob.transport.base import Reply, Transport

_SCRIPT = Path(__file__).with_suffix(".sh")


def submit(transport: Transport, folder: str, command: Sequence[str]) -> Reply:
    return transport.run(folder, process.script(_SCRIPT.read_text(), "submit", *command))


def is_under_way(transport: Transport, folder: str) -> bool:
    """Return whether a submit is in progress. If not, the job has arrived or never will."""
    return transport.run(folder, process.script(_SCRIPT.read_text(), "is-under-way")).code == 0
