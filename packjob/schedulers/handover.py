"""A submit command that runs at most once, and never after the job was reported as missing."""

from collections.abc import Sequence
from pathlib import Path

from packjob.schedulers.hosts import pipes
from packjob.schedulers.hosts.host import Host, Reply

_SCRIPT = Path(__file__).with_suffix(".sh")


def submit(host: Host, folder: str, command: Sequence[str]) -> Reply:
    return host.run(folder, pipes.script(_SCRIPT.read_text(), "submit", *command))


def is_under_way(host: Host, folder: str) -> bool:
    """Once this has said no, the scheduler has the job already or will never get it."""
    return host.run(folder, pipes.script(_SCRIPT.read_text(), "is-under-way")).code == 0
