"""Sends a batch's commands to the schedd that took it, since each numbers its own jobs."""

from pathlib import Path

from packjob.transport import process
from packjob.transport.base import Transport

_SCRIPT = Path(__file__).with_suffix(".sh")


def note(host: Transport, folder: str) -> None:
    """Records which schedd the user has selected now."""
    host.run(folder, process.script(_SCRIPT.read_text(), "note"))


def command(*words: str) -> list[str]:
    """The command with the recorded settings in place of the user's, for the batch's folder."""
    return process.script(_SCRIPT.read_text(), "run", *words)
