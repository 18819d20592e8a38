"""Connect a channel to a TCP port of the job, or to a Unix socket, whose `port` is its path."""

from __future__ import annotations

import os
import socket
from pathlib import Path

from ..errors import SetupError
from . import sockets
from .connection import Channel, Kind

_LOOPBACK_OF = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def check(channel: Channel, port: int | str) -> None:
    """Answer with the listening address. A debugger would take a trial for its one client."""
    try:
        host = _host(port) if isinstance(port, int) else ""
        if isinstance(port, str) and not Path(port).is_socket():
            raise SetupError(f"the job has no socket {port}")
    except (OSError, SetupError) as error:
        channel.close(problem=str(error))
    else:
        channel.send(Kind.DATA, host.encode())


def connect(channel: Channel, port: int | str) -> None:
    try:
        connection = _connection(port)
    except SetupError as error:
        channel.close(problem=str(error))
    except OSError as error:
        channel.close(problem=f"{port} of the job takes no connection: {error.strerror or error}")
    else:
        sockets.carry(channel, connection)


def _connection(port: int | str) -> socket.socket:
    if isinstance(port, int):
        host = _host(port)
        return socket.create_connection((_LOOPBACK_OF.get(host, host), port))
    connection = socket.socket(socket.AF_UNIX)
    try:
        connection.connect(port)
    except OSError:
        connection.close()
        raise
    return connection


def _host(port: int) -> str:
    """Jobs may share their node's network, so the port may be that of someone else's program."""
    found = [each for each in sockets.table() if each.is_listening and each.address[1] == port]
    for host, _ in (each.address for each in found if each.user == os.getuid()):
        return host
    if found:
        raise SetupError(f"port {port} of the job's node belongs to another user")
    raise SetupError(f"nothing in the job listens on port {port}")
