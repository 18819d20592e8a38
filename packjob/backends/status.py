"""How a batch's units stand. A scheduler forgets a job soon after its end, so the end is noted."""

import json
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import ClassVar

from packjob.agent.protocol import EXIT_RECORD
from packjob.agent.records import Exit
from packjob.backends.job_status import FailureReason, JobHandle, JobStatus, State
from packjob.errors import PackjobError
from packjob.transport.base import Transport

# The controller serves the whole cluster, so a job that is being followed asks it ever less often.
LONGEST_SILENCE_S = 60


class StatusReader(ABC):
    scheduler: ClassVar[str]

    def __init__(self, host: Transport, folder: str, own_files: Sequence[str]) -> None:
        """`own_files` are those from which `_identify` tells the jobs."""
        self.host, self.folder, self._own_files = host, folder, own_files
        self._endings_file, self._cancelled_file = (
            f"{self.scheduler.lower()}.{kind}" for kind in ("end", "cancelled")
        )
        self._started = self._next_question = time.monotonic()
        self._last: dict[int, JobStatus] = {}
        self.ids: dict[int, str] = {}  # by position
        self.is_sweep = False

    def read(self) -> None:
        names = [*self._own_files, self._endings_file, self._cancelled_file]
        files = self.host.read_all(self.folder, names)
        self._endings: dict[str, list[str]] = {
            position: [state, detail]
            for position, (state, detail) in json.loads(files.get(self._endings_file, "{}")).items()
            if not JobStatus(State(state), detail).is_unlisted  # as version 0.1.0 noted them
        }
        self._cancelled = set(map(int, files.get(self._cancelled_file, b"").split()))
        self.ids = self._identify(files)

    def sightings(self, tickets: Sequence[JobHandle]) -> list[JobStatus] | None:
        if not self._is_fresh(tickets):
            self.read()
            if not (self.ids or self._endings):
                return None
            self._look([t for t in tickets if str(t.position) not in self._endings])
            for position, (state, detail) in self._endings.items():
                self._last[int(position)] = JobStatus(
                    State(state), detail or None, self._trouble_of(detail)
                )
        never_taken = JobStatus(State.LOST, f"{self.scheduler} has no trace of it")
        seen = [self._last.get(ticket.position, never_taken) for ticket in tickets]
        if self.is_sweep:
            return [
                replace(s, job_id=self.ids.get(t.position))
                for s, t in zip(seen, tickets, strict=True)
            ]
        return seen

    def note_ended(self, ended: dict[int, JobStatus]) -> None:
        self._endings |= {str(at): [seen.state, seen.detail or ""] for at, seen in ended.items()}
        self.write(self._endings_file, json.dumps(self._endings))

    def note_cancelled(self, tickets: Sequence[JobHandle]) -> None:
        self._cancelled.update(ticket.position for ticket in tickets)
        self.write(self._cancelled_file, " ".join(map(str, self._cancelled)))
        self._next_question = 0

    def write(self, name: str, text: str) -> None:
        with suppress(PackjobError):  # a full disk must not hide the state
            self.host.write(self.folder, name, text.encode(errors="replace"))

    @abstractmethod
    def _identify(self, files: Mapping[str, bytes]) -> dict[int, str]:
        """The jobs' ids, by position."""

    @abstractmethod
    def _ask(self, tickets: Sequence[JobHandle]) -> dict[int, JobStatus]:
        """By position. Gives none if the scheduler is away for a moment."""

    @abstractmethod
    def _trouble_of(self, detail: str) -> FailureReason | None: ...

    def _is_fresh(self, tickets: Sequence[JobHandle]) -> bool:
        now = time.monotonic()
        if now < self._next_question and all(t.position in self._last for t in tickets):
            live = [t for t in tickets if not self._last[t.position].state.is_final]
            if not self._records(live):
                return True
        self._next_question = now + min((now - self._started) / 10, LONGEST_SILENCE_S)
        return False

    def _look(self, tickets: Sequence[JobHandle]) -> None:
        if not (known := [ticket for ticket in tickets if ticket.position in self.ids]):
            return
        seen = self._ask(known)
        unlisted = [t for t in known if t.position in seen and seen[t.position].is_unlisted]
        for position, record in (self._records(unlisted) if unlisted else {}).items():
            if not (record and record.goes_on):
                seen[position] = JobStatus(State.LOST)  # its exit record shows that it has ended
        # One answer that leaves a job out ends no wait, and no number of them is noted as its end.
        if doubtful := [ticket for ticket in unlisted if seen[ticket.position].is_unlisted]:
            seen |= self._ask(doubtful)
        self._last |= seen
        if ended := {at: s for at, s in seen.items() if s.state.is_final and not s.is_unlisted}:
            self.note_ended(ended)

    def _records(self, tickets: Sequence[JobHandle]) -> dict[int, Exit | None]:
        """By position, of the units that have one."""
        names = {f"{ticket.folder}/{EXIT_RECORD}": ticket.position for ticket in tickets}
        found = self.host.read_all(self.folder, list(names))
        return {names[name]: Exit.parse(text) for name, text in found.items() if name in names}
