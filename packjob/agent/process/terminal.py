"""An interactive shell's terminal, which is made inside the image so that it is the same in all."""

from __future__ import annotations

import errno
import fcntl
import os
import signal
import struct
import termios
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Callable, Iterator

from ..errors import SetupError
from ..protocol import SHELL_IN, SHELL_OUT
from ..task import Terminal

# A shell that nobody comes to gives its node back.
PATIENCE_S = 600
DRAIN_S = 1


@contextmanager
def opened(
    wanted: Terminal, scratch: Path, is_stopping: Callable[[], bool], send: Callable[[int], object]
) -> Iterator[list[int | None]]:
    """Gives a stdin, a stdout and a stderr. `send` signals the shell."""
    keyboard, screen = _await_user(scratch, is_stopping) if wanted.is_remote else (0, 1)
    if not wanted.size:
        yield [keyboard, screen, screen if wanted.is_remote else None]
        return
    master, slave = os.openpty()
    fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", *wanted.size, 0, 0))

    def listen() -> None:
        _copy(keyboard, master)
        send(signal.SIGHUP)

    shown = threading.Thread(target=_copy, args=(master, screen), daemon=True)
    shown.start()
    threading.Thread(target=listen, daemon=True).start()
    try:
        yield [slave, slave, slave]
    finally:
        os.close(slave)
        shown.join(DRAIN_S)


def take_control() -> None:
    """For the shell's own process: Ctrl-C and Ctrl-Z reach only a controlling terminal's jobs."""
    if os.isatty(0):
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)


def _await_user(scratch: Path, is_stopping: Callable[[], bool]) -> tuple[int, int]:
    for name in (SHELL_IN, SHELL_OUT):
        os.mkfifo(scratch / name, 0o600)
    deadline = time.monotonic() + PATIENCE_S
    while time.monotonic() < deadline and not is_stopping():
        try:
            screen = os.open(scratch / SHELL_OUT, os.O_WRONLY | os.O_NONBLOCK)
        except OSError as error:
            if error.errno != errno.ENXIO:
                raise
            time.sleep(0.1)
        else:
            os.set_blocking(screen, True)
            return os.open(scratch / SHELL_IN, os.O_RDONLY), screen
    raise SetupError("nobody came to the shell. Start another with `packjob shell`.")


def _copy(source: int, target: int) -> None:
    with suppress(OSError):
        for data in iter(lambda: os.read(source, 1 << 16), b""):
            while data:
                data = data[os.write(target, data) :]
