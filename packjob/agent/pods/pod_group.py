"""Connect the pods of one unit. The first pod sends commands, and the others report to it."""

from __future__ import annotations

import json
import socket
import threading
import time
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, Callable

from ..connections import Connection

PORT = 7941  # each pod has an address of its own
POLL_S = 0.2


class PodGroup:
    """The first pod's side of the connections. That pod is member 0."""

    def __init__(self, size: int, group_id: str) -> None:
        self.size, self._group_id = size, group_id
        self._connections: dict[int, Connection] = {}
        self._reports: SimpleQueue[tuple[int, int | None]] = SimpleQueue()
        self._is_complete = False
        if size > 1:
            server = socket.create_server(("", PORT), backlog=size)
            threading.Thread(target=self._accept, args=(server,), daemon=True).start()

    def await_members(self, should_wait: Callable[[], bool]) -> list[int]:
        """Wait for the other pods to connect, and return the members that have not."""
        while (missing := self._missing()) and should_wait():
            time.sleep(POLL_S)
        self._is_complete = True
        return missing

    def broadcast(self, **message: object) -> None:
        for connection in list(self._connections.values()):
            connection.send(message)

    def report(self, code: int) -> None:
        """Report that the first pod's own tasks have ended."""
        self._reports.put((0, code))

    def await_reports(self, on_report: Callable[[int | None], None]) -> None:
        """Call `on_report` for each member with its exit code, or None if it has gone."""
        awaited = set(range(self.size))
        while awaited:
            for member in awaited.intersection(self._missing()):
                self._reports.put((member, None))
            with suppress(Empty):
                member, code = self._reports.get(timeout=POLL_S)
                if member in awaited:
                    awaited.remove(member)
                    on_report(code)

    def _missing(self) -> list[int]:
        return [member for member in range(1, self.size) if member not in self._connections]

    def _accept(self, server: socket.socket) -> None:
        while True:
            with suppress(ConnectionError):
                threading.Thread(target=self._serve, args=server.accept()[:1], daemon=True).start()

    def _serve(self, accepted: socket.socket) -> None:
        connection = Connection(accepted)
        with suppress(ValueError, KeyError, TypeError):  # perhaps a port scanner
            hello = json.loads(connection.receive())
            if hello["group"] == self._group_id and not self._is_complete:
                member = int(hello["member"])
                self._connections[member] = connection
                for line in iter(connection.receive, b""):
                    self._reports.put((member, int(line)))
                if self._connections.get(member) is connection:
                    del self._connections[member]
        connection.close()


class Follower:
    """Another pod's connection to the first."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    @classmethod
    def join(
        cls, host: str, member: int, group_id: str, should_wait: Callable[[], bool]
    ) -> Follower | None:
        """Connect to the first pod. Retry, because a pod's name resolves only after a delay."""
        while should_wait():
            with suppress(OSError):
                connection = Connection.to(f"{host}:{PORT}")
                connection.send({"group": group_id, "member": member})
                return cls(connection)
            time.sleep(POLL_S)
        return None

    def receive(self) -> dict[str, Any]:
        """Return the next command, or an empty one if the first pod has gone."""
        return dict(json.loads(self._connection.receive() or "{}"))

    def report(self, code: int) -> None:
        self._connection.send(code)

    def disconnect(self) -> None:
        """End the connection, and any wait in `receive`."""
        self._connection.shutdown()
