"""Run one replica of a group: join the others, and learn how the group has ended.

The first replica is the leader. The others connect to it, and stay connected until it sends the
group's exit record.
"""

from __future__ import annotations

import json
import os
import threading
import time
from abc import ABC, abstractmethod
from dataclasses import replace
from pathlib import Path

from .. import connections
from ..connections import Connection
from ..errors import SetupError
from ..process.supervisor import Supervisor
from ..protocol import AGENT_FAILED, LEADER_VARIABLE, incomplete_group
from ..records import Exit
from ..task import Task
from . import placeholders

POLL_S = 0.1


class Replica(ABC):
    def __init__(self, task: Task, rank: int, supervisor: Supervisor) -> None:
        self._task, self._supervisor = task, supervisor
        self._rank, self._host = rank, connections.own_address(task.has_nodes)

    def join(self, repeat: int, leader_file: Path) -> tuple[list[str], dict[str, str]]:
        """Wait for the whole group, and return the command and its variables.

        If the replicas share a folder, `leader_file` holds the leader's address.
        """
        self._deadline = time.monotonic() + self._task.deadline_s
        with connections.reserve_port() as holder:
            port = holder.getsockname()[1]
            found = self._exchange_addresses(repeat, leader_file, port)
        role, number = self._task.replicas[self._rank]
        addresses: dict[str, list[str]] = {}
        for (other, _), address in zip(self._task.replicas, found):
            addresses.setdefault(f"addresses.{other.name}", []).append(address)
        values = {"task": str(number), "port": str(port)}
        values.update((name, ",".join(each)) for name, each in addresses.items())
        env = {f"PACKJOB_{name.upper().replace('.', '_')}": text for name, text in values.items()}
        env.update((name, placeholders.filled(text, values)) for name, text in role.env.items())
        command = [placeholders.filled(word, values) for word in role.command]
        return command, {"PACKJOB_ROLE": role.name, **env}

    @abstractmethod
    def finish(self, own: Exit) -> Exit:
        """Wait for the group to end, and return the group's exit record."""

    @abstractmethod
    def _exchange_addresses(self, repeat: int, leader_file: Path, port: int) -> list[str]:
        """Return the address of every replica, by rank."""

    def _group_id(self, repeat: int) -> str:
        """Return the text that distinguishes this group from any other on the same port."""
        return f"{self._task.env['PACKJOB_RUN']} {self._task.unit} {self._task.attempt} {repeat}"

    def _check_deadline(self, missing: list[int]) -> None:
        if self._supervisor.is_interrupted:
            raise SetupError("it was stopped before the group was complete")
        if time.monotonic() > self._deadline:
            names = list(map(self._task.name_of, missing))
            raise SetupError(incomplete_group(self._task.deadline_s, names))


class Follower(Replica):
    """A replica other than the leader."""

    def finish(self, own: Exit) -> Exit:
        if self._connection:
            self._connection.send(vars(own))
            self._listener.join()
            self._connection.close()
        return self._group_record or replace(own, exit_code=own.exit_code or AGENT_FAILED)

    def _exchange_addresses(self, repeat: int, leader_file: Path, port: int) -> list[str]:
        self._connection: Connection | None = None
        self._group_record: Exit | None = None
        self._addresses: list[str] = []
        connection, leader = self._connect(leader_file), self._task.name_of(0)
        hello = {"group": self._group_id(repeat), "rank": self._rank}
        connection.send({**hello, "address": f"{self._host}:{port}"})
        self._connection, self._listener = (
            connection,
            threading.Thread(target=self._listen, args=(connection,)),
        )
        self._listener.start()
        while not self._addresses:
            if not self._listener.is_alive() or self._supervisor.is_interrupted:
                raise SetupError(f"it was stopped while {leader} waited for the group")
            time.sleep(POLL_S)
        return self._addresses

    def _connect(self, leader_file: Path) -> Connection:
        leader = self._task.name_of(0)
        # Listing the folder refreshes NFS's cache.
        while not self._task.has_separate_jobs and leader_file not in leader_file.parent.iterdir():
            self._check_deadline([0])
            time.sleep(POLL_S)
        address = (
            os.environ[LEADER_VARIABLE] if self._task.has_separate_jobs else leader_file.read_text()
        )
        try:
            return Connection.to(address)
        except OSError as error:
            raise SetupError(
                f"{leader} cannot be reached at {address}: {error.strerror or error}. It has "
                "ended, or the site blocks connections between nodes."
            ) from None

    def _listen(self, connection: Connection) -> None:
        if (line := connection.receive()).startswith(b"["):
            self._supervisor.reset_stop()
            self._addresses = json.loads(line)
            line = connection.receive()
        self._group_record = Exit.parse(line)
        self._supervisor.stop()
