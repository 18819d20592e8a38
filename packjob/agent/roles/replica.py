"""One of a group's tasks: it meets the others, runs, and learns how the group has ended.

The first replica leads. The others connect to it, and stay connected until it gives its verdict.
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
from ..connections import Link
from ..errors import SetupError
from ..process.supervisor import Supervisor
from ..protocol import AGENT_FAILED, LEADER_VARIABLE, incomplete
from ..records import Exit
from ..task import Task
from . import placeholders

POLL_S = 0.1


class Replica(ABC):
    def __init__(self, task: Task, rank: int, supervisor: Supervisor) -> None:
        self._task, self._supervisor = task, supervisor
        self._rank, self._host = rank, connections.own_address(task.has_nodes)

    def meet(self, repeat: int, note: Path) -> tuple[list[str], dict[str, str]]:
        """Wait for the whole group, and give the command and its variables.

        Where replicas share a folder, `note` tells them where the leader is.
        """
        self._deadline = time.monotonic() + self._task.deadline_s
        with connections.free_port() as holder:
            port = holder.getsockname()[1]
            found = self._gather(repeat, note, port)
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
    def part(self, own: Exit) -> Exit:
        """Wait for the group to end, and give the record of the whole."""

    @abstractmethod
    def _gather(self, repeat: int, note: Path, port: int) -> list[str]:
        """Gives each replica's address."""

    def _password(self, repeat: int) -> str:
        """Tells this group from any other that had the same port."""
        return f"{self._task.env['PACKJOB_RUN']} {self._task.unit} {self._task.attempt} {repeat}"

    def _check_patience(self, missing: list[int]) -> None:
        if self._supervisor.is_interrupted:
            raise SetupError("it was stopped before the group was complete")
        if time.monotonic() > self._deadline:
            names = list(map(self._task.name_of, missing))
            raise SetupError(incomplete(self._task.deadline_s, names))


class Follower(Replica):
    def part(self, own: Exit) -> Exit:
        if self._link:
            self._link.send(vars(own))
            self._watch.join()
            self._link.close()
        return self._verdict or replace(own, exit_code=own.exit_code or AGENT_FAILED)

    def _gather(self, repeat: int, note: Path, port: int) -> list[str]:
        self._link: Link | None = None
        self._verdict: Exit | None = None
        self._addresses: list[str] = []
        link, leader = self._connect(note), self._task.name_of(0)
        hello = {"password": self._password(repeat), "rank": self._rank}
        link.send({**hello, "address": f"{self._host}:{port}"})
        self._link, self._watch = link, threading.Thread(target=self._listen, args=(link,))
        self._watch.start()
        while not self._addresses:
            if not self._watch.is_alive() or self._supervisor.is_interrupted:
                raise SetupError(f"it was stopped while {leader} waited for the group")
            time.sleep(POLL_S)
        return self._addresses

    def _connect(self, note: Path) -> Link:
        leader = self._task.name_of(0)
        # Listing the folder makes NFS look again.
        while not self._task.has_separate_jobs and note not in note.parent.iterdir():
            self._check_patience([0])
            time.sleep(POLL_S)
        address = os.environ[LEADER_VARIABLE] if self._task.has_separate_jobs else note.read_text()
        try:
            return Link.to(address)
        except OSError as error:
            raise SetupError(
                f"{leader} cannot be reached at {address}: {error.strerror or error}. It has "
                "ended, or the site lets no node connect to another."
            ) from None

    def _listen(self, link: Link) -> None:
        if (line := link.receive()).startswith(b"["):
            self._supervisor.admit()
            self._addresses = json.loads(line)
            line = link.receive()
        self._verdict = Exit.parse(line)
        self._supervisor.dismiss()
