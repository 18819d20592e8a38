"""Write files in a job's folder on the access point, with HTCondor's Chirp protocol."""

from __future__ import annotations

import os
import socket
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, Iterator

from ..protocol import CHIRP_CONFIG

TIMEOUT_S = 300
CONNECT_TIMEOUT_S = 10
# HTCondor knows the job's folder by its old path after a rename, but its process is still in it.
MOVED_FOLDER = "/proc/self/cwd/"
_DOES_NOT_EXIST = b"-3"


class Chirp:
    """A Chirp client. Each request is a line, and each answer a number, negative on failure."""

    def __init__(self, connection: socket.socket, answers: BinaryIO) -> None:
        self._connection, self._answers = connection, answers
        self._descriptor, self.is_aborted = -1, False

    def create(self, name: str) -> None:
        """Open the file that `write` appends to."""
        self._descriptor = self._open(name, "wct")

    def folder(self) -> str:
        """Return the prefix for file names in the job's folder on the access point."""
        try:
            self.ask(f"close {self._open('.', 'r')}")
        except FileNotFoundError:
            return MOVED_FOLDER
        return ""

    def write(self, data: bytes) -> None:
        while data:
            data = data[self.ask(f"write {self._descriptor} {len(data)}", data) :]

    def finish(self) -> None:
        self.ask(f"close {self._descriptor}")

    def abort(self) -> None:
        """Make the current request and all later ones fail. Any thread may call this."""
        self.is_aborted = True
        with suppress(OSError):
            self._connection.shutdown(socket.SHUT_RDWR)

    def ask(self, request: str, data: bytes = b"") -> int:
        self._connection.sendall(f"{request}\n".encode() + data)
        answer = self._answers.readline().strip()
        if answer == _DOES_NOT_EXIST:
            raise FileNotFoundError("the job's folder on the access point is gone")
        if not answer.isdigit():
            reply = f"error {answer.decode(errors='replace')}" if answer else "no answer"
            raise OSError(f"the access point gave {reply} to `{request.split()[0]}`")
        return int(answer)

    def _open(self, name: str, flags: str) -> int:
        descriptor = self.ask(f"open {name} {flags} {0o600}")
        self._answers.readline()  # skips the file's status line
        return descriptor


@contextmanager
def connect(submitted: Path) -> Iterator[Chirp]:
    """Connect to the proxy named in HTCondor's config file, which enter.sh mounts for the agent."""
    for config in (submitted / CHIRP_CONFIG, Path(os.environ.get("_CONDOR_CHIRP_CONFIG", ""))):
        if config.is_file():
            host, port, cookie = config.read_text().split()
            break
    else:
        raise OSError("this node offers no Chirp proxy")
    with socket.create_connection((host, int(port)), CONNECT_TIMEOUT_S) as connection:
        connection.settimeout(TIMEOUT_S)
        with connection.makefile("rb") as answers:
            (client := Chirp(connection, answers)).ask(f"cookie {cookie}")
            yield client
