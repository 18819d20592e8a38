"""How a cluster's units stand: from its event log, and for what that leaves out, the schedd."""

import time
from collections.abc import Sequence
from dataclasses import replace

from packjob.backends.htcondor import schedd
from packjob.backends.htcondor.render.submit_file import EVENT_LOG
from packjob.backends.htcondor.status.events import FACTORY, EventLog, JobHistory
from packjob.backends.job_status import (
    BY_POLICY,
    UNLISTED,
    FailureReason,
    JobHandle,
    JobStatus,
    State,
)
from packjob.transport.base import Reply, Transport

# Lists the jobs that were cancelled before the schedd had made them.
UNWANTED = "htcondor.cancelled"
# The schedd serves the whole pool, so a job that is being followed asks it seldom.
ASK_EVERY_S, ASK_SOON_S = 60, 10
HELD_STATUS = 5

_ATTRIBUTES = (
    *("JobStatus", "PeriodicRelease", "JobCurrentStartDate", "MemoryProvisioned", "HoldReason"),
)
_BY_CONDUCTOR = "packjob: "
_GONE = f"its log has no last event, and HTCondor {UNLISTED}"


class StatusReader:
    def __init__(self, host: Transport, folder: str) -> None:
        self._host, self._folder = host, folder
        self._history = EventLog()
        self._ads: dict[int, dict[str, str]] = {}
        self._asked_after: list[tuple[State, int]] | None = None
        self._asked_at = self._next_question = 0.0
        self._unwanted: set[int] = set()

    def history(self) -> EventLog:
        for piece in self._host.stream(self._folder, EVENT_LOG, self._history.size):
            self._history.add(piece)
        return self._history

    def unwanted(self) -> set[int]:
        return set(map(int, self._host.read(self._folder, UNWANTED).split()))

    def sightings(self, tickets: Sequence[JobHandle]) -> list[JobStatus] | None:
        if (history := self.history()).cluster is None:
            return None
        wanted = [proc for ticket in tickets for proc in procs(ticket)]
        if any(proc not in history.trails for proc in wanted):
            self._unwanted = self.unwanted()
        if live := [proc for proc in wanted if not self._trail(proc).state.is_final]:
            self._ask_schedd(history.cluster, live)
        return list(map(self._of_unit, tickets))

    def _trail(self, proc: int) -> JobHistory:
        if (own := self._history.trails.get(proc)) is None and proc in self._unwanted:
            return JobHistory(State.CANCELLED)
        return own or self._history.trails.get(FACTORY) or JobHistory()

    def _ask_schedd(self, cluster: str, live: list[int]) -> None:
        """After each change of a lone job, and else seldom."""
        now, seen = time.monotonic(), [(t.state, t.starts) for t in map(self._trail, live)]
        is_news = seen != self._asked_after and (
            len(live) == 1 or now > self._asked_at + ASK_SOON_S
        )
        if not is_news and now < self._next_question:
            return
        self._asked_after, self._asked_at, self._next_question = seen, now, now + ASK_EVERY_S
        reply = self._query(cluster, "-af:t", "ProcId", *_ATTRIBUTES)
        rows = [line.split("\t") for line in reply.stdout.splitlines() if not reply.code]
        self._ads = {
            int(proc): dict(zip(_ATTRIBUTES, values, strict=False))
            for proc, *values in rows
            if proc.isdecimal()
        }
        trails = self._history.trails
        gone = [proc for proc in live if proc in trails and proc not in self._ads]
        if not self._ads and FACTORY in trails and not self._has_factory(cluster):
            gone.append(FACTORY)
        if gone and not reply.code:
            self.history()  # they may have ended just now
            for trail in (trails[proc] for proc in gone if not trails[proc].state.is_final):
                trail.state, trail.detail = State.LOST, _GONE

    def _query(self, *words: str) -> Reply:
        return self._host.run(self._folder, schedd.command("condor_q", *words))

    def _has_factory(self, cluster: str) -> bool:
        reply = self._query("-factory", cluster, "-af", "ClusterId")
        return bool(reply.code or reply.stdout.strip())

    def _of_unit(self, ticket: JobHandle) -> JobStatus:
        """A group is as its leader, but has ended only once every replica's files are back."""
        seen = self._of_job(ticket.position)
        if ticket.folder != ".":
            seen = replace(seen, job_id=f"{self._history.cluster}.{ticket.position}")
        if not (ticket.replicas and seen.state.is_final):
            return seen
        trails = dict(zip(ticket.replicas, map(self._trail, procs(ticket)), strict=True))
        if not all(trail.state.is_final for trail in trails.values()):
            return replace(seen, state=State.RUNNING if seen.starts else State.QUEUED, detail=None)
        for name, trail in trails.items():
            if trail.hold and (trail.detail or "").startswith((_BY_CONDUCTOR, BY_POLICY)):
                reason, trouble = trail.hold
                return replace(seen, state=State.FAILED, detail=f"{name}: {reason}", reason=trouble)
        if seen.state == State.CANCELLED and (seen.detail or "").startswith(_BY_CONDUCTOR):
            detail = f"{ticket.replicas[0]} lost its machine, and so the group its leader"
            return replace(seen, state=State.FAILED, detail=detail, reason=FailureReason.NODE)
        return seen

    def _of_job(self, proc: int) -> JobStatus:
        """The log does not tell that a job was submitted on hold, or is about to be released."""
        trail = self._trail(proc)
        ad = {} if trail.state.is_final else self._ads.get(proc, {})

        def number(name: str) -> int | None:
            return int(text) if (text := ad.get(name, "")).isdecimal() else None

        state, detail, status = trail.state, trail.detail, number("JobStatus")
        if status == HELD_STATUS and state != State.HELD:
            state, detail = State.HELD, ad.get("HoldReason")
        is_passing = ad.get("PeriodicRelease") == "true" or status not in (HELD_STATUS, None)
        if state == State.HELD and is_passing:
            self._next_question = min(self._next_question, time.monotonic() + ASK_SOON_S)
            state, detail = State.QUEUED, None
        trouble = trail.hold[1] if trail.hold and state in (State.HELD, State.FAILED) else None
        started, memory_mib = number("JobCurrentStartDate"), number("MemoryProvisioned")
        return JobStatus(
            state,
            detail,
            trouble,
            trail.starts,
            trail.host,
            started,
            trail.peak_memory_mib,
            memory_mib,
        )


def procs(ticket: JobHandle) -> range:
    return range(ticket.position, ticket.position + (len(ticket.replicas) or 1))
