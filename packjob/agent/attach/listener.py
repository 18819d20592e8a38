"""Accept connections through named pipes in a folder that only the job's user can enter.

The node's side needs only sh and cat for them (runs/attach/connect.sh). It writes a random name
into the listener's pipe, and the listener answers by making the pipes NAME.in and NAME.out.
"""

from __future__ import annotations

import os
import select
import threading
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Iterator

from ..protocol import ATTACH
from .connection import Connection, Handler, in_background

ACCEPT_TIMEOUT_S = 60
# A computer that sleeps or loses its network closes nothing. It only stops sending keepalives.
SILENCE_S = 300
DRAIN_S = 5


def make_folder(scratch: Path) -> None:
    """By this folder packjob also knows that the job's agent can be attached to."""
    with suppress(OSError):
        (scratch / ATTACH).mkdir(mode=0o700, exist_ok=True)


@contextmanager
def listening(pipe: Path, handler: Handler) -> Iterator[None]:
    """Accept connections during the block, and close them after it."""
    pipe.unlink(missing_ok=True)  # of an attempt that was killed
    os.mkfifo(pipe, 0o600)
    requests, has_ended = os.open(pipe, os.O_RDWR), threading.Event()
    connections: list[Connection] = []

    def accept(name: str) -> None:
        with suppress(OSError):
            connections.append(over(*_open_pipes(pipe.with_name(name)), handler))
            if has_ended.is_set():
                close(connections)

    def listen() -> None:
        seen = set()  # a request is repeated until it is answered
        with os.fdopen(requests, "rb") as lines:
            for name in map(bytes.strip, lines):
                if has_ended.is_set():
                    return
                if name.isalnum() and name not in seen:
                    seen.add(name)
                    in_background(accept, name.decode())

    wake = os.dup(requests)
    in_background(listen)
    try:
        yield
    finally:
        has_ended.set()
        with suppress(OSError):
            os.write(wake, b"\n")
            os.close(wake)
            pipe.unlink()
        close(connections)


def over(source: IO[bytes], output: IO[bytes], handler: Handler) -> Connection:
    """Serve a connection until `source` ends or stays silent."""

    def read(count: int) -> bytes:
        data = source.read(count) if is_readable(source.fileno(), SILENCE_S) else b""
        if not data:
            source.close()
        return data

    return Connection(read, output, handler)


def close(connections: list[Connection]) -> None:
    for connection in connections:
        connection.close(has_ended=True)
    for connection in connections:
        connection.drain(DRAIN_S)


def is_readable(descriptor: int, timeout_s: float) -> bool:
    (poll := select.poll()).register(descriptor, select.POLLIN)
    return bool(poll.poll(timeout_s * 1000))


def _open_pipes(stem: Path) -> tuple[IO[bytes], IO[bytes]]:
    """No call here blocks for ever, since the other side may be killed at any moment."""
    source, output, draft = (stem.with_suffix(end) for end in (".in", ".out", ".new"))
    with ExitStack() as stack:
        for path in (source, output, draft):
            stack.callback(path.unlink, missing_ok=True)
        for path in (source, draft):
            os.mkfifo(path, 0o600)
        # A pipe without a writer would look ended, so it has one before it gets its name.
        stack.callback(os.close, os.open(draft, os.O_RDWR))
        stack.callback(os.close, reading := os.open(source, os.O_RDONLY | os.O_NONBLOCK))
        draft.rename(output)
        if not is_readable(reading, ACCEPT_TIMEOUT_S):
            raise TimeoutError
        os.set_blocking(reading, True)
        return os.fdopen(os.dup(reading), "rb", 0), output.open("wb")
