"""Carry a socket's data over a channel, and look up who owns a TCP socket. Both sides use this."""

from __future__ import annotations

import socket
import struct
from contextlib import suppress
from pathlib import Path
from typing import Iterator, NamedTuple

from .connection import CHUNK_BYTES, Channel, Kind, in_background

_TABLES = {socket.AF_INET: Path("/proc/net/tcp"), socket.AF_INET6: Path("/proc/net/tcp6")}
_LISTENING = "0A"


class TcpSocket(NamedTuple):
    address: tuple[str, int]
    peer: tuple[str, int]
    is_listening: bool
    user: int | None  # None once its process has closed it


def table() -> Iterator[TcpSocket]:
    """Yield the TCP sockets that Linux lists. Other systems yield none."""
    for family, path in _TABLES.items():
        with suppress(OSError):
            for line in path.read_text().splitlines()[1:]:
                _, own, peer, state, _, _, _, user, _, inode, *_ = line.split()
                owner = int(user) if int(inode) else None
                ends = _address(family, own), _address(family, peer)
                yield TcpSocket(*ends, state == _LISTENING, owner)


def carry(channel: Channel, connection: socket.socket) -> None:
    """Copy in both directions until both have ended, and close the channel and the socket."""

    def send_all() -> None:
        try:
            while data := connection.recv(CHUNK_BYTES):
                if not channel.send(Kind.DATA, data):
                    return
            channel.send(Kind.END_OF_DATA)
        except OSError:
            channel.close()

    with connection:
        if connection.family != socket.AF_UNIX:
            with suppress(OSError):  # a debugger's messages are small, and must not be held back
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        sender = in_background(send_all)
        with suppress(OSError):
            for kind, data in channel:
                if kind == Kind.END_OF_DATA:
                    connection.shutdown(socket.SHUT_WR)
                    while sender.is_alive() and not channel.closed.is_set():
                        sender.join(1)
                    break
                connection.sendall(data)
        channel.close()
        with suppress(OSError):
            connection.shutdown(socket.SHUT_RDWR)  # which ends the sender
        sender.join()


def _address(family: int, text: str) -> tuple[str, int]:
    host, _, port = text.partition(":")
    packed = b"".join(struct.pack("=I", int(host[n : n + 8], 16)) for n in range(0, len(host), 8))
    name = socket.inet_ntop(family, packed)
    return name.rpartition(":")[2] if "." in name else name, int(port, 16)
