"""The replica that gathers its group, and judges how it ends."""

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
from ..connections import Link
from ..errors import SetupError
from ..process.supervisor import Supervisor
from ..protocol import AGENT_FAILED, LEADER_NOTICE, warn
from ..records import Exit
from ..task import Task
from .replica import POLL_S, Replica

# A server may crash as its client hangs up, a moment before the client ends well.
LAST_MOMENT_S = 0.25


@dataclass(frozen=True)
class _News:
    """That a replica has joined, if there is a link, and else that it has ended."""

    rank: int
    link: Link | None = None
    address: str = ""
    record: Exit | None = None


class Leader(Replica):
    """Keeps its address from one repeat to the next."""

    def __init__(self, task: Task, supervisor: Supervisor) -> None:
        super().__init__(task, 0, supervisor)
        self._inboxes: dict[str, SimpleQueue[_News]] = defaultdict(SimpleQueue)
        self._door = connections.free_port()
        self._door.listen(task.tasks)
        threading.Thread(target=self._admit, daemon=True).start()

    def part(self, own: Exit) -> Exit:
        if self._judge:
            self._inbox.put(_News(0, record=own))
            self._judge.join()
        if self._failure:
            own = self._blame(self._failure, own)
        verdict = replace(own, ended=time.time())
        for link in self._links:
            link.send(vars(verdict))
        return verdict

    def _gather(self, repeat: int, note: Path, port: int) -> list[str]:
        self._inbox, self._links = self._inboxes[self._password(repeat)], []
        self._judge: threading.Thread | None = None
        self._failure: _News | None = None
        self._announce(note)
        found = {0: f"{self._host}:{port}"}
        while missing := [rank for rank in range(self._task.tasks) if rank not in found]:
            self._check_patience(missing)
            with suppress(Empty):
                if (news := self._inbox.get(timeout=POLL_S)).link is None:
                    self._failure = news
                    raise SetupError(f"{self._task.name_of(news.rank)} left the group early")
                found[news.rank] = news.address
                self._links.append(news.link)
        addresses = [found[rank] for rank in sorted(found)]
        for link in self._links:
            link.send(addresses)
        self._supervisor.admit()
        self._judge = threading.Thread(target=self._await_the_end)
        self._judge.start()
        return addresses

    def _announce(self, note: Path) -> None:
        address = f"{self._host}:{self._door.getsockname()[1]}"
        if self._task.has_separate_jobs:
            warn(LEADER_NOTICE + address)
        (draft := note.with_suffix(".part")).write_text(address)
        draft.replace(note)

    def _admit(self) -> None:
        while True:
            with suppress(ConnectionError):
                threading.Thread(
                    target=self._hear, args=self._door.accept()[:1], daemon=True
                ).start()

    def _hear(self, connection: socket.socket) -> None:
        link = Link(connection)
        try:
            hello = json.loads(link.receive())
            inbox, rank = self._inboxes[hello["password"]], int(hello["rank"])
            inbox.put(_News(rank, link, hello["address"]))
        except (ValueError, KeyError, TypeError):  # a scanner, say
            return link.close()
        inbox.put(_News(rank, record=Exit.parse(link.receive())))
        link.receive()  # until it has the verdict
        return link.close()

    def _await_the_end(self) -> None:
        awaited = {rank for rank, (role, _) in enumerate(self._task.replicas) if role.is_main}
        with suppress(Empty):
            while awaited:
                news = self._inbox.get(timeout=LAST_MOMENT_S if self._failure else None)
                if news.record and news.record.succeeded:
                    awaited.discard(news.rank)
                    continue
                self._failure = self._failure or news
                if news.rank in awaited or not news.record or news.record.problem:
                    break
            else:
                if self._failure:
                    warn(
                        f"{self._task.name_of(self._failure.rank)} failed as the group was ending."
                    )
                self._failure = None
        self._supervisor.dismiss()

    def _blame(self, failure: _News, own: Exit) -> Exit:
        name = self._task.name_of(failure.rank)
        if (record := failure.record) is None:
            problem = f"{name} died without an exit record: it was killed, or its node is lost"
            return replace(
                own, exit_code=AGENT_FAILED, problem=problem, cause=None, task=failure.rank
            )
        cause = "it was stopped" if record.cause else f"exit code {record.exit_code}"
        problem = f"{name} on {record.host}: {record.problem or cause}"
        return replace(record, problem=problem, started=own.started)
