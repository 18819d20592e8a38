"""Read a cluster's status from its event log, and from the schedd for what the log omits."""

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

# This file lists the jobs that were cancelled before the schedd had made them.
CANCELLED_EARLY = "htcondor.cancelled"
# The schedd serves the whole pool, so a wait queries it only now and then.
QUERY_INTERVAL_S, SHORT_INTERVAL_S = 60, 10
HELD_STATUS = 5

_ATTRIBUTES = (
    *("JobStatus", "PeriodicRelease", "JobCurrentStartDate", "MemoryProvisioned", "HoldReason"),
)
_BY_COORDINATOR = "packjob: "
_MISSING = f"its log has no last event, and HTCondor {UNLISTED}"


class StatusReader:
    def __init__(self, transport: Transport, folder: str) -> None:
        self._transport, self._folder = transport, folder
        self._log = EventLog()
        self._ads: dict[int, dict[str, str]] = {}
        self._states_at_query: list[tuple[State, int]] | None = None
        self._queried_at = self._next_query = 0.0
        self._cancelled_early: set[int] = set()

    @property
    def cluster(self) -> str | None:
        """The batch's id, as far as the log has been read."""
        return self._log.cluster

    def read_log(self) -> EventLog:
        """Read the new part of the event log, and return the whole log."""
        for chunk in self._transport.stream(self._folder, EVENT_LOG, self._log.size):
            self._log.add(chunk)
        return self._log

    def cancelled_early(self) -> set[int]:
        return set(map(int, self._transport.read(self._folder, CANCELLED_EARLY).split()))

    def statuses(self, handles: Sequence[JobHandle]) -> list[JobStatus] | None:
        log = self.read_log()
        if self.cluster is None:
            return None
        wanted = [proc for handle in handles for proc in procs(handle)]
        if any(proc not in log.jobs or not log.jobs[proc].starts for proc in wanted):
            self._cancelled_early = self.cancelled_early()
        if live := [proc for proc in wanted if not self._history_of(proc).state.is_final]:
            self._query_schedd(live)
        return list(map(self._unit_status, handles))

    def _history_of(self, proc: int) -> JobHistory:
        if (logged := self._log.jobs.get(proc)) is None and proc in self._cancelled_early:
            return JobHistory(State.CANCELLED)
        return logged or self._log.jobs.get(FACTORY) or JobHistory()

    def _query_schedd(self, live: list[int]) -> None:
        """Query the schedd after each change of a single job, and otherwise only now and then."""
        now, states = time.monotonic(), [(j.state, j.starts) for j in map(self._history_of, live)]
        has_changed = states != self._states_at_query and (
            len(live) == 1 or now > self._queried_at + SHORT_INTERVAL_S
        )
        if not has_changed and now < self._next_query:
            return
        self._states_at_query, self._queried_at = states, now
        self._next_query = now + QUERY_INTERVAL_S
        reply = self._condor_q(*self._selection(), "-af:t", "ClusterId", "ProcId", *_ATTRIBUTES)
        rows = [line.split("\t") for line in reply.stdout.splitlines() if not reply.code]
        rows = [row for row in rows if row[1:] and row[1].isdecimal()]
        by_id = {self._log.job_id(proc): proc for proc in self._log.jobs}
        self._ads = {
            by_id[job_id]: dict(zip(_ATTRIBUTES, values, strict=False))
            for cluster, proc, *values in rows
            if (job_id := f"{cluster}.{proc}") in by_id
        }
        if not reply.code:
            missing = [proc for proc in live if proc in self._log.jobs and proc not in self._ads]
            self._note_missing(missing, {row[0] for row in rows})

    def _selection(self) -> list[str]:
        """Return the arguments with which condor_q lists the batch's jobs."""
        return [f"{self.cluster}"]

    def _note_missing(self, missing: list[int], clusters: set[str]) -> None:
        """Take the jobs that the schedd has not listed for lost. `clusters` are those it has."""
        jobs = self._log.jobs
        if not clusters and FACTORY in jobs and not self._has_factory():
            missing = [*missing, FACTORY]
        if missing:
            self.read_log()  # they may have ended just now
            for history in (jobs[proc] for proc in missing if not jobs[proc].state.is_final):
                history.state, history.detail = State.LOST, _MISSING

    def _condor_q(self, *words: str) -> Reply:
        return self._transport.run(self._folder, schedd.command("condor_q", *words))

    def _has_factory(self) -> bool:
        reply = self._condor_q("-factory", *self._selection(), "-af", "ClusterId")
        return bool(reply.code or reply.stdout.strip())

    def _unit_status(self, handle: JobHandle) -> JobStatus:
        """Give a group its leader's status. It ends only when all replicas have returned files."""
        status = self._job_status(handle.position)
        if handle.folder != ".":
            status = replace(status, job_id=self._log.job_id(handle.position))
        if not (handle.replicas and status.state.is_final):
            return status
        jobs = dict(zip(handle.replicas, map(self._history_of, procs(handle)), strict=True))
        if not all(history.state.is_final for history in jobs.values()):
            state = State.RUNNING if status.starts else State.QUEUED
            return replace(status, state=state, detail=None)
        for name, history in jobs.items():
            if history.hold and (history.detail or "").startswith((_BY_COORDINATOR, BY_POLICY)):
                text, reason = history.hold
                return replace(status, state=State.FAILED, detail=f"{name}: {text}", reason=reason)
        if status.state == State.CANCELLED and (status.detail or "").startswith(_BY_COORDINATOR):
            detail = f"{handle.replicas[0]} lost its machine, which left the group without a leader"
            return replace(status, state=State.FAILED, detail=detail, reason=FailureReason.NODE)
        return status

    def _job_status(self, proc: int) -> JobStatus:
        """Add the job ad, since the log shows neither a submit on hold nor a coming release."""
        history = self._history_of(proc)
        ad = {} if history.state.is_final else self._ads.get(proc, {})

        def number(name: str) -> int | None:
            return int(text) if (text := ad.get(name, "")).isdecimal() else None

        state, detail, code = history.state, history.detail, number("JobStatus")
        if code == HELD_STATUS and state != State.HELD:
            state, detail = State.HELD, ad.get("HoldReason")
        is_temporary = ad.get("PeriodicRelease") == "true" or code not in (HELD_STATUS, None)
        if state == State.HELD and is_temporary:
            self._next_query = min(self._next_query, time.monotonic() + SHORT_INTERVAL_S)
            state, detail = State.QUEUED, None
        failure = history.hold[1] if history.hold and state in (State.HELD, State.FAILED) else None
        started, memory_mib = number("JobCurrentStartDate"), number("MemoryProvisioned")
        return JobStatus(
            state,
            detail,
            failure,
            history.starts,
            history.host,
            started,
            history.peak_memory_mib,
            memory_mib,
        )


def procs(handle: JobHandle) -> range:
    """Return the ProcIds of a unit's jobs."""
    return range(handle.position, handle.position + (len(handle.replicas) or 1))
