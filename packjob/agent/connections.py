"""Connections between a group's replicas. One that breaks shows that a replica has died."""

from __future__ import annotations

import json
import socket
from contextlib import suppress

MOST_BYTES = 1 << 20
CONNECTING_S = 30
# A node that loses power closes nothing, and is given up after two minutes of silence.
_KEEPALIVE = {"TCP_KEEPIDLE": 60, "TCP_KEEPINTVL": 10, "TCP_KEEPCNT": 6}
_LOOPBACK = "127.0.0.1"
# Reserved for documentation. Asking for the route to it sends nothing.
_ELSEWHERE = ("203.0.113.1", 9)


class Link:
    """Carries lines of JSON."""

    def __init__(self, connection: socket.socket) -> None:
        connection.settimeout(None)
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for name, value in _KEEPALIVE.items():
            connection.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
        self._connection, self._lines = connection, connection.makefile("rb")

    @classmethod
    def to(cls, address: str) -> Link:
        host, _, port = address.rpartition(":")
        return cls(socket.create_connection((host, int(port)), CONNECTING_S))

    def send(self, message: object) -> None:
        with suppress(OSError):  # which whoever reads from this end will learn
            self._connection.sendall(json.dumps(message).encode() + b"\n")

    def receive(self) -> bytes:
        """Nothing if the other end is gone."""
        try:
            return self._lines.readline(MOST_BYTES)
        except OSError:
            return b""

    def hang_up(self) -> None:
        """Also ends a `receive` that is under way."""
        with suppress(OSError):
            self._connection.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self._lines.close()
        self._connection.close()


def free_port() -> socket.socket:
    """No other replica on this node can get the port while the socket is open."""
    holder = socket.socket()
    holder.bind(("", 0))
    return holder


def own_address(has_nodes: bool) -> str:
    """The one at which other nodes reach this one. A node's own name may stand for loopback."""
    if not has_nodes:
        return _LOOPBACK
    with suppress(OSError):
        if not (named := socket.gethostbyname(socket.gethostname())).startswith("127."):
            return named
    with suppress(OSError), socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.connect(_ELSEWHERE)
        return str(probe.getsockname()[0])
    return _LOOPBACK
