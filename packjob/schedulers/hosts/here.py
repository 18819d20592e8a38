"""This machine. The scheduler works in the run's own folder, so nothing has to travel."""

import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

from packjob.schedulers.hosts.host import MOST_READ, NOT_FOUND, Reply


class Here:
    name = "this machine"

    def run(self, folder: str, command: Sequence[str]) -> Reply:
        try:
            done = subprocess.run(
                command,
                cwd=folder,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
            )
        except FileNotFoundError as error:
            return Reply(NOT_FOUND, "", str(error))
        return Reply(done.returncode, done.stdout, done.stderr)

    def read(self, folder: str, name: str, start: int = 0) -> bytes:
        try:
            with Path(folder, name).open("rb") as file:
                file.seek(start)
                return file.read(MOST_READ)
        except FileNotFoundError:
            return b""

    def ship(self, run: Path, shared: Mapping[str, str]) -> str:
        return str(run)

    def discard(self, folder: str) -> None:
        pass

    def collect(self, folder: str, run: Path) -> None:
        pass
