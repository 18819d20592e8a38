"""Connect the replicas of a group over TCP. A broken connection shows that a replica has died."""

from __future__ import annotations

import json
import socket
from contextlib import suppress

MAX_LINE_BYTES = 1 << 20
CONNECT_TIMEOUT_S = 30
# A node that loses power closes no connection, so it counts as lost after two minutes of silence.
_KEEPALIVE = {"TCP_KEEPIDLE": 60, "TCP_KEEPINTVL": 10, "TCP_KEEPCNT": 6}
_LOOPBACK = "127.0.0.1"
# An address reserved for documentation. Looking up the route to it sends nothing.
_REMOTE_ADDRESS = ("203.0.113.1", 9)


class Connection:
    """Sends and receives messages, each a line of JSON."""

    def __init__(self, connection: socket.socket) -> None:
        connection.settimeout(None)
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for name, value in _KEEPALIVE.items():
            connection.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
        self._socket, self._lines = connection, connection.makefile("rb")

    @classmethod
    def to(cls, address: str) -> Connection:
        host, _, port = address.rpartition(":")
        return cls(socket.create_connection((host, int(port)), CONNECT_TIMEOUT_S))

    def send(self, message: object) -> None:
        with suppress(OSError):  # `receive` reports the broken connection
            self._socket.sendall(json.dumps(message).encode() + b"\n")

    def receive(self) -> bytes:
        """Return the next line, or no bytes if the other end has gone."""
        try:
            return self._lines.readline(MAX_LINE_BYTES)
        except OSError:
            return b""

    def shutdown(self) -> None:
        """Close both directions, which also ends a `receive` in another thread."""
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self._lines.close()
        self._socket.close()


def reserve_port() -> socket.socket:
    """Bind a free port. No other process can take it until the returned socket is closed."""
    holder = socket.socket()
    holder.bind(("", 0))
    return holder


def own_address(has_nodes: bool) -> str:
    """Return the address at which other nodes reach this one.

    The host name may resolve to loopback. The address of the default route is used then.
    """
    if not has_nodes:
        return _LOOPBACK
    with suppress(OSError):
        if not (named := socket.gethostbyname(socket.gethostname())).startswith("127."):
            return named
    with suppress(OSError), socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.connect(_REMOTE_ADDRESS)
        return str(probe.getsockname()[0])
    return _LOOPBACK
