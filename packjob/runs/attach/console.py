"""Join this process's stdin, stdout and stderr to a command in a job."""

import json
import os
import shutil
import termios
import tty
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from packjob.agent.attach.connection import CHUNK_BYTES, Channel, Kind, in_background

# Not every base image has bash.
SHELL = ["sh", "-c", "command -v bash >/dev/null && exec bash --norc; exec sh"]
# The size is polled, since SIGWINCH reaches only the main thread, which a local job occupies.
RESIZE_PAUSE_S = 0.1

_PROMPT = r"(packjob) \h:\W\$ "  # it shows that this is not the user's own machine


@dataclass(frozen=True)
class Console:
    stdin: int = 0
    stdout: int = 1

    @property
    def is_terminal(self) -> bool:
        """A terminal changes line ends, so a command whose output is redirected gets none."""
        return os.isatty(self.stdin) and os.isatty(self.stdout)

    @property
    def size(self) -> list[int] | None:
        """Return the terminal's rows and columns."""
        with suppress(OSError):
            if self.is_terminal:
                size = os.get_terminal_size(self.stdout)
                return [*reversed(size if all(size) else shutil.get_terminal_size())]
        return None

    @property
    def variables(self) -> dict[str, str]:
        own = {"TERM": os.environ.get("TERM", "xterm"), "PS1": _PROMPT}
        return own if self.is_terminal else {}

    def join(self, channel: Channel) -> None:
        """Copy in both directions until the channel closes."""
        with self._raw():
            in_background(self._send_input, channel)
            if self.is_terminal:
                in_background(self._send_sizes, channel)
            for kind, data in channel:
                write(2 if kind == Kind.STDERR else self.stdout, data)

    def _send_input(self, channel: Channel) -> None:
        with suppress(OSError):
            while data := os.read(self.stdin, CHUNK_BYTES):
                if not channel.send(Kind.DATA, data):
                    return
        if self.is_terminal:  # it has hung up
            channel.close()
        channel.send(Kind.END_OF_DATA)

    def _send_sizes(self, channel: Channel) -> None:
        last = None
        while not channel.closed.is_set():
            if (size := self.size) and size != last:
                channel.send(Kind.RESIZE, json.dumps(last := size).encode())
            channel.closed.wait(RESIZE_PAUSE_S)

    @contextmanager
    def _raw(self) -> Iterator[None]:
        """Pass every key to the command unchanged, until the block ends."""
        if not self.is_terminal:
            yield
            return
        before = termios.tcgetattr(self.stdin)
        tty.setraw(self.stdin, termios.TCSANOW)
        try:
            yield
        finally:
            with suppress(termios.error):  # it has hung up
                termios.tcsetattr(self.stdin, termios.TCSADRAIN, before)


def write(descriptor: int, data: bytes) -> None:
    while data:
        data = data[os.write(descriptor, data) :]
