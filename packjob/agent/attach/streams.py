"""Connect a command's stdin, stdout and stderr to a channel, through a terminal or three pipes."""

from __future__ import annotations

import fcntl
import json
import os
import struct
import termios
import threading
from contextlib import contextmanager, suppress
from typing import Iterator

from .connection import CHUNK_BYTES, WINDOW, Channel, Kind, in_background
from .listener import is_readable

# Enough to empty a pipe after the command's end. What it left running may write for ever.
LAST_READS = WINDOW // 2 - 2
PAUSE_S = 0.1


@contextmanager
def connected(channel: Channel, size: list[int] | None) -> Iterator[list[int | None]]:
    """Yield the command's three streams. With rows and columns as `size`, they are a terminal."""
    if size:
        master, slave = os.openpty()
        _resize(master, size)
        own, outputs, given = os.dup(master), {Kind.DATA: master}, [slave] * 3
    else:
        (stdin, own), (out, stdout), (err, stderr) = os.pipe(), os.pipe(), os.pipe()
        outputs, given = {Kind.DATA: out, Kind.STDERR: err}, [stdin, stdout, stderr]
    has_ended = threading.Event()
    in_background(_copy_input, channel, own)
    copiers = [in_background(_copy_output, channel, *each, has_ended) for each in outputs.items()]
    try:
        yield [*given]
    finally:
        for descriptor in set(given):
            os.close(descriptor)
        has_ended.set()
        channel.widen()  # so that a job's end never waits for the user's pager
        for copier in copiers:
            copier.join()


def take_control() -> None:
    """Make stdin the command's controlling terminal, which Ctrl-C and Ctrl-Z need."""
    if os.isatty(0):
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)


def _copy_input(channel: Channel, target: int) -> None:
    with open(target, "wb", 0) as file:
        for kind, data in channel:
            with suppress(OSError, ValueError):  # the command no longer reads
                if kind == Kind.RESIZE:
                    _resize(target, json.loads(data))
                elif kind == Kind.END_OF_DATA:
                    file.close()
                while kind == Kind.DATA and data:
                    data = data[file.write(data) :]


def _copy_output(channel: Channel, kind: Kind, source: int, has_ended: threading.Event) -> None:
    """This reads on after the channel has closed, or a command that cleans up would block."""
    left = LAST_READS
    with suppress(OSError), open(source, "rb", 0) as file:  # a terminal ends with an error
        while left:
            is_late = has_ended.is_set()
            left -= is_late
            if is_readable(source, PAUSE_S):
                if not (data := file.read(CHUNK_BYTES)):
                    return
                channel.send(kind, data)
            elif is_late:
                return


def _resize(terminal: int, size: list[int]) -> None:
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", *size, 0, 0))
