"""Carry many channels over one pair of byte streams. packjob and its agent both use this."""

from __future__ import annotations

import itertools
import json
import queue
import struct
import threading
from contextlib import suppress
from enum import IntEnum
from typing import IO, Any, Callable, Iterator

CHUNK_BYTES = 1 << 16
# A channel has at most this many messages under way, so a slow reader holds up no other channel.
WINDOW = 64
KEEPALIVE_S = 15

_HEADER = struct.Struct("!IBI")  # the channel, the kind, and the length of the data


class Kind(IntEnum):
    OPEN = 0  # with a request, in JSON
    CLOSE = 1  # with a result, in JSON
    ACKNOWLEDGE = 2
    KEEPALIVE = 3
    DATA = 4
    STDERR = 5
    END_OF_DATA = 6
    RESIZE = 7  # with rows and columns, in JSON


class Channel:
    """One command's streams, or one forwarded connection."""

    def __init__(self, send: Callable[[Kind, bytes], None]) -> None:
        self._send = send
        self._inbox: queue.SimpleQueue[tuple[int, bytes] | None] = queue.SimpleQueue()
        self._window = threading.Semaphore(WINDOW)
        self.closed = threading.Event()
        self.result: dict[str, Any] = {}  # stays empty if the connection is lost

    def __iter__(self) -> Iterator[tuple[int, bytes]]:
        """Yield each message that was sent before the channel was closed."""
        for message in iter(self._inbox.get, None):
            yield message
            self._send(Kind.ACKNOWLEDGE, b"")

    def send(self, kind: Kind, data: bytes = b"") -> bool:
        """Wait for room, and return whether the channel is still open."""
        self._window.acquire()
        if self.closed.is_set():
            self._window.release()  # for the next thread that waits
            return False
        self._send(kind, data)
        return True

    def widen(self) -> None:
        """Let another WINDOW of messages be sent without waiting."""
        for _ in range(WINDOW):
            self._window.release()

    def close(self, **result: object) -> None:
        if not self.closed.is_set():
            self._send(Kind.CLOSE, data := json.dumps(result).encode())
            self.receive(Kind.CLOSE, data)

    def receive(self, kind: int, data: bytes) -> None:
        if kind == Kind.ACKNOWLEDGE:
            self._window.release()
        elif kind != Kind.CLOSE:
            self._inbox.put((kind, data))
        elif not self.closed.is_set():
            self.result = json.loads(data)
            self.closed.set()
            self._window.release()
            self._inbox.put(None)


Handler = Callable[[Channel, "dict[str, Any]"], None]


class Connection:
    """packjob opens channels, and the agent's `handler` gets each one in a thread of its own."""

    def __init__(
        self, read: Callable[[int], bytes], output: IO[bytes], handler: Handler | None = None
    ) -> None:
        self._read, self._output, self._handler = read, output, handler
        self._outbox: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._channels: dict[int, Channel] = {}
        self._numbers = itertools.count(1)
        self.closed = threading.Event()
        self._send(0, Kind.KEEPALIVE, b"")
        self._writer = in_background(self._write_all)
        in_background(self._read_all)

    def open(self, **request: object) -> Channel:
        channel = self._add(number := next(self._numbers))
        self._send(number, Kind.OPEN, json.dumps(request).encode())
        return channel

    def close(self, **result: object) -> None:
        """Close every channel with this result, and then the output."""
        self.closed.set()
        for channel in list(self._channels.values()):
            channel.close(**result)
        self._outbox.put(None)

    def drain(self, timeout_s: float) -> None:
        """After `close`, wait until all that was sent has been written."""
        self._writer.join(timeout_s)

    def _add(self, number: int) -> Channel:
        channel = self._channels[number] = Channel(lambda *it: self._send(number, *it))
        if self.closed.is_set():
            channel.close()
        return channel

    def _send(self, number: int, kind: Kind, data: bytes) -> None:
        self._outbox.put(_HEADER.pack(number, kind, len(data)) + data)
        if kind == Kind.CLOSE:
            self._channels.pop(number, None)

    def _write_all(self) -> None:
        with suppress(OSError, ValueError), self._output:  # the reader notices the end too
            while True:
                try:
                    message = self._outbox.get(timeout=KEEPALIVE_S)
                except queue.Empty:
                    message = _HEADER.pack(0, Kind.KEEPALIVE, 0)
                if message is None:
                    return
                self._output.write(message)
                self._output.flush()

    def _read_all(self) -> None:
        with suppress(OSError, ValueError, EOFError):
            while True:
                number, kind, length = _HEADER.unpack(self._read_exactly(_HEADER.size))
                data = self._read_exactly(length)
                if kind == Kind.OPEN and self._handler:
                    in_background(self._handler, self._add(number), json.loads(data))
                elif channel := self._channels.get(number):
                    channel.receive(kind, data)
                    if kind == Kind.CLOSE:
                        self._channels.pop(number, None)
        self.close()

    def _read_exactly(self, count: int) -> bytes:
        data = bytearray()
        while len(data) < count:
            if not (more := self._read(min(count - len(data), CHUNK_BYTES))):
                raise EOFError
            data += more
        return bytes(data)


def in_background(work: Callable[..., object], *arguments: object) -> threading.Thread:
    (thread := threading.Thread(target=work, args=arguments, daemon=True)).start()
    return thread
