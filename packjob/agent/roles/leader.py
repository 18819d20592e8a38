"""Lead a group of replicas: wait for them to join, and decide how the group ends."""

from __future__ import annotations

import json
import socket
import threading
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from queue import Empty, SimpleQueue

from .. import connections
from ..connections import Connection
from ..errors import SetupError
from ..process.supervisor import Supervisor
from ..protocol import AGENT_FAILED, LEADER_NOTICE, warn
from ..records import Exit
from ..task import Task
from .replica import POLL_S, Replica

# A server may crash when its client disconnects, just before the client exits with 0.
SHUTDOWN_RACE_S = 0.25


@dataclass(frozen=True)
class _Event:
    """A replica has joined, if there is a connection, or else it has ended."""

    rank: int
    connection: Connection | None = None
    address: str = ""
    record: Exit | None = None


class Leader(Replica):
    """The first main replica. It listens at the same address in every repeat."""

    def __init__(self, task: Task, supervisor: Supervisor) -> None:
        super().__init__(task, 0, supervisor)
        self._queues: dict[str, SimpleQueue[_Event]] = defaultdict(SimpleQueue)
        self._server = connections.reserve_port()
        self._server.listen(task.tasks)
        threading.Thread(target=self._accept, daemon=True).start()

    def finish(self, own: Exit) -> Exit:
        if self._watcher:
            self._events.put(_Event(0, record=own))
            self._watcher.join()
        if self._failure:
            own = self._failure_record(self._failure, own)
        group_record = replace(own, ended=time.time())
        for connection in self._connections:
            connection.send(vars(group_record))
        return group_record

    def _exchange_addresses(self, repeat: int, leader_file: Path, port: int) -> list[str]:
        self._events, self._connections = self._queues[self._group_id(repeat)], []
        self._watcher: threading.Thread | None = None
        self._failure: _Event | None = None
        self._publish_address(leader_file)
        found = {0: f"{self._host}:{port}"}
        while missing := [rank for rank in range(self._task.tasks) if rank not in found]:
            self._check_deadline(missing)
            with suppress(Empty):
                if (event := self._events.get(timeout=POLL_S)).connection is None:
                    self._failure = event
                    raise SetupError(f"{self._task.name_of(event.rank)} left the group early")
                found[event.rank] = event.address
                self._connections.append(event.connection)
        addresses = [found[rank] for rank in sorted(found)]
        for connection in self._connections:
            connection.send(addresses)
        self._supervisor.reset_stop()
        self._watcher = threading.Thread(target=self._watch)
        self._watcher.start()
        return addresses

    def _publish_address(self, leader_file: Path) -> None:
        address = f"{self._host}:{self._server.getsockname()[1]}"
        if self._task.has_separate_jobs:
            warn(LEADER_NOTICE + address)
        (draft := leader_file.with_suffix(".tmp")).write_text(address)
        draft.replace(leader_file)

    def _accept(self) -> None:
        while True:
            with suppress(ConnectionError):
                threading.Thread(
                    target=self._serve, args=self._server.accept()[:1], daemon=True
                ).start()

    def _serve(self, accepted: socket.socket) -> None:
        connection = Connection(accepted)
        try:
            hello = json.loads(connection.receive())
            events, rank = self._queues[hello["group"]], int(hello["rank"])
            events.put(_Event(rank, connection, hello["address"]))
        except (ValueError, KeyError, TypeError):  # not a replica, perhaps a port scanner
            return connection.close()
        events.put(_Event(rank, record=Exit.parse(connection.receive())))
        connection.receive()  # waits until the replica has the group's record and disconnects
        return connection.close()

    def _watch(self) -> None:
        """Wait until all main replicas succeed or one replica fails, and then stop the command."""
        awaited = {rank for rank, (role, _) in enumerate(self._task.replicas) if role.is_main}
        with suppress(Empty):
            while awaited:
                event = self._events.get(timeout=SHUTDOWN_RACE_S if self._failure else None)
                if event.record and event.record.succeeded:
                    awaited.discard(event.rank)
                    continue
                self._failure = self._failure or event
                if event.rank in awaited or not event.record or event.record.problem:
                    break
            else:
                if self._failure:
                    warn(
                        f"{self._task.name_of(self._failure.rank)} failed as the group was ending."
                    )
                self._failure = None
        self._supervisor.stop()

    def _failure_record(self, failure: _Event, own: Exit) -> Exit:
        """Return the group's record for the replica that failed first."""
        name = self._task.name_of(failure.rank)
        if (record := failure.record) is None:
            problem = f"{name} died without an exit record: it was killed, or its node is lost"
            return replace(
                own, exit_code=AGENT_FAILED, problem=problem, cause=None, task=failure.rank
            )
        cause = "it was stopped" if record.cause else f"exit code {record.exit_code}"
        problem = f"{name} on {record.host}: {record.problem or cause}"
        return replace(record, problem=problem, started=own.started)
