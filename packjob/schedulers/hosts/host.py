"""What a host is."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

NOT_FOUND = 127
MOST_READ = 4 << 20
BLOBS = "blobs"  # in the store; and a link to that, among the submitted files of a job with layers


@dataclass(frozen=True)
class Reply:
    code: int
    stdout: str
    stderr: str

    @property
    def told(self) -> str:
        """The cause of a failure, on one line."""
        return " ".join((self.stderr.strip() or self.stdout).split()) or f"exit code {self.code}"


class Host(Protocol):
    @property
    def name(self) -> str: ...

    def run(self, folder: str, command: Sequence[str]) -> Reply:
        """A command that is not there gives the code NOT_FOUND."""

    def read(self, folder: str, name: str, start: int = 0) -> bytes:
        """Up to MOST_READ bytes of a file, and none if it is not there."""

    def ship(self, run: Path, shared: Mapping[str, str], layers: Mapping[str, Path]) -> str:
        """Make a run's folder available on the host, and give its path there.

        `shared` names the files that other runs may have sent already, each with its sha256.
        `layers`, by their sha256, go to the store and have no name of their own in the folder.
        """

    def discard(self, folder: str) -> None:
        """Undo `ship`."""

    def collect(self, folder: str, run: Path) -> None:
        """Bring what the job left in its folder into the run's."""
