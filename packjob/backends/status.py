"""Read the status of a batch's jobs, and store it once final, since schedulers forget jobs."""

import json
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

# The controller serves the whole cluster, so a long wait queries it less and less often.
MAX_QUERY_INTERVAL_S = 60


def query_interval_s(waited_s: float) -> float:
    return min(waited_s / 10, MAX_QUERY_INTERVAL_S)


class StatusReader(ABC):
    """Reports on one batch. A subclass finds the job ids and queries its scheduler."""

    scheduler: ClassVar[str]

    def __init__(self, transport: Transport, folder: str, id_files: Sequence[str]) -> None:
        """`id_files` are the files in the batch's folder that `_job_ids` needs."""
        self.transport, self.folder, self._id_files = transport, folder, id_files
        self._ended_file, self._cancelled_file = (
            f"{self.scheduler.lower()}.{kind}" for kind in ("end", "cancelled")
        )
        self._last: dict[int, JobStatus] = {}
        self.ids: dict[int, str] = {}  # by position
        self.is_sweep = False
        self._ended: dict[str, list[str]] = {}  # the state and the detail, by position
        self._cancelled: set[int] = set()

    def read(self) -> None:
        """Read the job ids, the stored final states and the cancellations from the site."""
        names = [*self._id_files, self._ended_file, self._cancelled_file]
        files = self.transport.read_all(self.folder, names)
        self._ended = {
            position: [state, detail]
            for position, (state, detail) in json.loads(files.get(self._ended_file, "{}")).items()
            if not JobStatus(State(state), detail).is_unlisted  # version 0.1.0 stored these too
        }
        self._cancelled = set(map(int, files.get(self._cancelled_file, b"").split()))
        self.ids = self._job_ids(files)

    def statuses(self, handles: Sequence[JobHandle]) -> list[JobStatus] | None:
        """Return each job's status, or None if the batch was never submitted."""
        if not self._is_fresh(handles):
            self.read()
            if not self._has_arrived:
                return None
            self._refresh([h for h in handles if str(h.position) not in self._ended])
            for position, (state, detail) in self._ended.items():
                self._last[int(position)] = JobStatus(
                    State(state), detail or None, self._failure_reason(detail)
                )
        without_job = self._status_without_job
        statuses = [self._last.get(handle.position, without_job) for handle in handles]
        if self.is_sweep:
            return [
                replace(s, job_id=self.ids.get(h.position))
                for s, h in zip(statuses, handles, strict=True)
            ]
        return statuses

    def record_ended(self, ended: dict[int, JobStatus]) -> None:
        self._ended |= {str(position): [s.state, s.detail or ""] for position, s in ended.items()}
        self.write(self._ended_file, json.dumps(self._ended))

    def record_cancelled(self, handles: Sequence[JobHandle]) -> None:
        self._cancelled.update(handle.position for handle in handles)
        self.write(self._cancelled_file, " ".join(map(str, self._cancelled)))

    def write(self, name: str, text: str) -> None:
        with suppress(PackjobError):  # a full disk must not hide the state
            self.transport.write(self.folder, name, text.encode(errors="replace"))

    @property
    def _has_arrived(self) -> bool:
        return bool(self.ids or self._ended)

    @property
    def _status_without_job(self) -> JobStatus:
        return JobStatus(State.LOST, f"{self.scheduler} has no trace of it")

    @abstractmethod
    def _job_ids(self, files: Mapping[str, bytes]) -> dict[int, str]:
        """Return the jobs' ids by position."""

    @abstractmethod
    def _query(self, handles: Sequence[JobHandle]) -> dict[int, JobStatus]:
        """Return the statuses by position, or none while the scheduler is briefly unreachable."""

    @abstractmethod
    def _failure_reason(self, detail: str) -> FailureReason | None:
        """Return the failure reason that belongs to a stored status detail."""

    @abstractmethod
    def _is_fresh(self, handles: Sequence[JobHandle]) -> bool:
        """Return whether the last query is recent enough, and no job has ended since."""

    def _refresh(self, handles: Sequence[JobHandle]) -> None:
        if not (known := [handle for handle in handles if handle.position in self.ids]):
            return
        statuses = self._query(known)
        unlisted = [h for h in known if h.position in statuses and statuses[h.position].is_unlisted]
        for position, record in (self._exit_records(unlisted) if unlisted else {}).items():
            if not (record and record.goes_on):
                statuses[position] = JobStatus(State.LOST)  # the exit record shows its end
        # A listing can miss a running job. So query again, and never store a miss as the job's end.
        if still_unlisted := [h for h in unlisted if statuses[h.position].is_unlisted]:
            statuses |= self._query(still_unlisted)
        self._last |= statuses
        if ended := {p: s for p, s in statuses.items() if s.state.is_final and not s.is_unlisted}:
            self.record_ended(ended)

    def _exit_records(self, handles: Sequence[JobHandle]) -> dict[int, Exit | None]:
        """Return the exit records of the units that have one, by position."""
        names = {f"{handle.folder}/{EXIT_RECORD}": handle.position for handle in handles}
        found = self.transport.read_all(self.folder, list(names))
        return {names[name]: Exit.parse(text) for name, text in found.items() if name in names}
