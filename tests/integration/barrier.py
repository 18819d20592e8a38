"""A place where a job waits until the test lets it go on."""

from dataclasses import dataclass
from pathlib import Path

WAIT = "until [ -e /barrier/open ]; do sleep 0.1; done"


@dataclass(frozen=True)
class Barrier:
    folder: Path

    @property
    def keys(self):
        """Return the line of packjob.yaml with which a job can run `WAIT`."""
        return f"mounts: ['{self.folder}:/barrier']\n"

    def open(self):
        (self.folder / "open").touch()
