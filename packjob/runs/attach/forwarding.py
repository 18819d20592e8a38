"""Bring a job's port to this machine's loopback, for this user alone."""

import errno
import os
import platform
import select
import socket
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Self

from packjob import progress
from packjob.agent.attach import sockets
from packjob.agent.attach.connection import Channel, Connection, in_background
from packjob.errors import InputError

LOOPBACK = "127.0.0.1"
PAUSE_S = 0.2
LOOKUPS = 3  # Linux may leave out a socket while others come and go

Port = int | str  # a TCP port, or the path of a Unix socket


def listen(asked: int | None, usual: int = 0) -> socket.socket:
    """Listen on the port that was asked for. Without one, take `usual` or else any free port."""
    try:
        return socket.create_server((LOOPBACK, usual if asked is None else asked), backlog=128)
    except OSError as error:
        if asked is None and usual:
            return listen(None)
        cause = "is taken" if error.errno == errno.EADDRINUSE else "cannot be used"
        raise InputError(
            f"--local-port: port {asked} of this machine {cause}. "
            "Choose another above 1023, or leave the flag out to get a free one."
        ) from None


@dataclass(frozen=True)
class Check:
    """The agent's answer to whether a program listens on a port."""

    channel: Channel  # closed if none does, and else open until the job's command ends
    host: str  # the address on which it listens, if the port is a TCP port

    @classmethod
    def of(cls, connection: Connection, port: Port) -> Self:
        _, host = next(iter(channel := connection.open(check=port)), (None, b""))
        return cls(channel, host.decode())

    def warning(self, has_own_network: bool) -> str | None:
        """Say who else on a cluster can reach the program."""
        is_loopback = self.host.startswith("127.") or self.host == "::1"
        if not self.host or (is_loopback and has_own_network):
            return None
        place = "node" if is_loopback else "cluster"
        remedy = LOOPBACK if has_own_network else "a Unix socket"
        return (
            f"Warning: the program listens on {self.host}, where other users of the {place} may "
            f"reach it without packjob. If that matters, give it a password or have it listen on "
            f"{remedy}."
        )


@contextmanager
def forwarding(server: socket.socket, connection: Connection, port: Port) -> Iterator[None]:
    """Forward each client of `server` during the block."""
    is_checked, is_open, said = _lists_owners(server), True, set()

    def say_once(message: str) -> None:
        if message not in said:
            said.add(message)
            progress.say(message)

    def serve(client: socket.socket, peer: tuple[str, int]) -> None:
        if is_checked and not _is_own(peer, client.getsockname()):
            client.close()
            say_once("Refused a connection that is not from one of your own programs.")
            return
        sockets.carry(channel := connection.open(connect=port), client)
        if problem := channel.result.get("problem"):
            say_once(f"A connection failed: {problem}.")

    def accept() -> None:
        while is_open:
            with suppress(OSError):
                if select.select([server], [], [], PAUSE_S)[0]:
                    in_background(serve, *server.accept())

    acceptor = in_background(accept)
    try:
        yield
    finally:
        is_open = False
        acceptor.join()


def _lists_owners(server: socket.socket) -> bool:
    """Under WSL the browser runs in Windows, whose sockets Linux does not know."""
    is_wsl = "microsoft" in platform.release().lower()
    return not is_wsl and any(each.address == server.getsockname() for each in sockets.table())


def _is_own(peer: tuple[str, int], address: tuple[str, int]) -> bool:
    """This machine may be a login node, where all users share the loopback."""
    for _ in range(LOOKUPS):
        for each in sockets.table():
            if (each.address, each.peer) == (peer, address):
                return each.user == os.getuid()
    return False
