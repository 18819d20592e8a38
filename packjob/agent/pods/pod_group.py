"""The pods of one unit. The first gives the orders, and the others connect to it to hear them."""

from __future__ import annotations

import json
import socket
import threading
import time
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, Callable

from ..connections import Link

PORT = 7941  # each pod has an address of its own
POLL_S = 0.2


class PodGroup:
    """As its first pod sees it, which is member 0."""

    def __init__(self, size: int, password: str) -> None:
        self.size, self._password = size, password
        self._links: dict[int, Link] = {}
        self._reports: SimpleQueue[tuple[int, int | None]] = SimpleQueue()
        self._is_complete = False
        if size > 1:
            door = socket.create_server(("", PORT), backlog=size)
            threading.Thread(target=self._admit, args=(door,), daemon=True).start()

    def gather(self, is_worth_it: Callable[[], bool]) -> list[int]:
        """Gives the members that are missing."""
        while (missing := self._missing()) and is_worth_it():
            time.sleep(POLL_S)
        self._is_complete = True
        return missing

    def tell(self, **order: object) -> None:
        for link in list(self._links.values()):
            link.send(order)

    def report(self, code: int) -> None:
        """That the first pod's own tasks have ended."""
        self._reports.put((0, code))

    def await_reports(self, hear: Callable[[int | None], None]) -> None:
        """One from each member: its tasks' exit code, or None if it is gone."""
        awaited = set(range(self.size))
        while awaited:
            for member in awaited.intersection(self._missing()):
                self._reports.put((member, None))
            with suppress(Empty):
                member, code = self._reports.get(timeout=POLL_S)
                if member in awaited:
                    awaited.remove(member)
                    hear(code)

    def _missing(self) -> list[int]:
        return [member for member in range(1, self.size) if member not in self._links]

    def _admit(self, door: socket.socket) -> None:
        while True:
            with suppress(ConnectionError):
                threading.Thread(target=self._hear, args=door.accept()[:1], daemon=True).start()

    def _hear(self, connection: socket.socket) -> None:
        link = Link(connection)
        with suppress(ValueError, KeyError, TypeError):  # a scanner, say
            hello = json.loads(link.receive())
            if hello["password"] == self._password and not self._is_complete:
                member = int(hello["member"])
                self._links[member] = link
                for line in iter(link.receive, b""):
                    self._reports.put((member, int(line)))
                if self._links.get(member) is link:
                    del self._links[member]
        link.close()


class Hand:
    """Any other member."""

    def __init__(self, link: Link) -> None:
        self._link = link

    @classmethod
    def join(
        cls, host: str, member: int, password: str, is_worth_it: Callable[[], bool]
    ) -> Hand | None:
        """A pod's name is known only some moments after it has started."""
        while is_worth_it():
            with suppress(OSError):
                link = Link.to(f"{host}:{PORT}")
                link.send({"password": password, "member": member})
                return cls(link)
            time.sleep(POLL_S)
        return None

    def order(self) -> dict[str, Any]:
        """An empty one if the first pod is gone."""
        return dict(json.loads(self._link.receive() or "{}"))

    def report(self, code: int) -> None:
        self._link.send(code)

    def leave(self) -> None:
        """Ends a wait for an order."""
        self._link.hang_up()
