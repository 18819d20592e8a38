"""Send a batch's commands to the schedd that took it, since each schedd has its own job ids."""

from pathlib import Path

from packjob.transport import process
from packjob.transport.base import Transport

_SCRIPT = Path(__file__).with_suffix(".sh")


def record(transport: Transport, folder: str) -> None:
    """Save the settings that select the user's current schedd in the batch's folder."""
    transport.run(folder, process.script(_SCRIPT.read_text(), "record"))


def command(*words: str) -> list[str]:
    """Wrap a command so that it uses the saved settings. Run it in the batch's folder."""
    return process.script(_SCRIPT.read_text(), "run", *words)
