"""Sends a batch's commands to the schedd that took it, since each numbers its own jobs."""

from pathlib import Path

from packjob.schedulers.hosts import pipes
from packjob.schedulers.hosts.host import Host

_SCRIPT = Path(__file__).with_suffix(".sh")


def note(host: Host, folder: str) -> None:
    """Records which schedd the user has selected now."""
    host.run(folder, pipes.script(_SCRIPT.read_text(), "note"))


def command(*words: str) -> list[str]:
    """The command with the recorded settings in place of the user's, for the batch's folder."""
    return pipes.script(_SCRIPT.read_text(), "run", *words)
