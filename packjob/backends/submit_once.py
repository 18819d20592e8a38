"""A submit command that runs at most once, and never after the job was reported as missing."""

from collections.abc import Sequence
from pathlib import Path

from packjob.transport import process
from packjob.transport.base import Reply, Transport

_SCRIPT = Path(__file__).with_suffix(".sh")


def submit(host: Transport, folder: str, command: Sequence[str]) -> Reply:
    return host.run(folder, process.script(_SCRIPT.read_text(), "submit", *command))


def is_under_way(host: Transport, folder: str) -> bool:
    """Once this has said no, the scheduler has the job already or will never get it."""
    return host.run(folder, process.script(_SCRIPT.read_text(), "is-under-way")).code == 0
