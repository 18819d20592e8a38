"""Give an interactive shell a terminal, made inside the image so that every runtime has one."""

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

# The job ends if nobody connects within this time.
CONNECT_TIMEOUT_S = 600
DRAIN_S = 1


@contextmanager
def connect(
    wanted: Terminal, scratch: Path, is_stopping: Callable[[], bool], send: Callable[[int], object]
) -> Iterator[list[int | None]]:
    """Yield stdin, stdout and stderr for the shell. `send` sends it a signal."""
    user_input, user_output = _await_user(scratch, is_stopping) if wanted.is_remote else (0, 1)
    if not wanted.size:
        yield [user_input, user_output, user_output if wanted.is_remote else None]
        return
    master, slave = os.openpty()
    fcntl.ioctl(slave, termios.TIOCSWINSZ, struct.pack("4H", *wanted.size, 0, 0))

    def read_input() -> None:
        _copy(user_input, master)
        send(signal.SIGHUP)

    writer = threading.Thread(target=_copy, args=(master, user_output), daemon=True)
    writer.start()
    threading.Thread(target=read_input, daemon=True).start()
    try:
        yield [slave, slave, slave]
    finally:
        os.close(slave)
        writer.join(DRAIN_S)


def take_control() -> None:
    """Make stdin the shell's controlling terminal, which Ctrl-C and Ctrl-Z need."""
    if os.isatty(0):
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)


def _await_user(scratch: Path, is_stopping: Callable[[], bool]) -> tuple[int, int]:
    for name in (SHELL_IN, SHELL_OUT):
        os.mkfifo(scratch / name, 0o600)
    deadline = time.monotonic() + CONNECT_TIMEOUT_S
    while time.monotonic() < deadline and not is_stopping():
        try:
            user_output = os.open(scratch / SHELL_OUT, os.O_WRONLY | os.O_NONBLOCK)
        except OSError as error:
            if error.errno != errno.ENXIO:
                raise
            time.sleep(0.1)
        else:
            os.set_blocking(user_output, True)
            return os.open(scratch / SHELL_IN, os.O_RDONLY), user_output
    raise SetupError("nobody connected to the shell. Start another with `packjob shell`.")


def _copy(source: int, target: int) -> None:
    with suppress(OSError):
        for data in iter(lambda: os.read(source, 1 << 16), b""):
            while data:
                data = data[os.write(target, data) :]
