"""Read a batch's status, and remove its objects once all of its units have ended."""

import time
from collections.abc import Iterable, Mapping, Sequence

from packjob.agent.records import Cause, Exit
from packjob.backends import status
from packjob.backends.job_status import FailureReason, JobHandle, JobStatus, State
from packjob.backends.job_template import SUBMITTED
from packjob.backends.kubernetes import pods
from packjob.backends.kubernetes.client.kubectl import Object
from packjob.backends.kubernetes.render import layout
from packjob.backends.kubernetes.render.layout import Layout, PodIndex
from packjob.backends.kubernetes.status import states
from packjob.backends.kubernetes.status.states import BatchObjects
from packjob.backends.kubernetes.transfer.transport import VolumeTransport

_LAYOUT = f"{SUBMITTED}/{layout.FILE}"
_REMOVE = ("delete", "--ignore-not-found", "--wait=false")


class StatusReader(status.StatusReader):
    scheduler = "Kubernetes"

    def __init__(self, transport: VolumeTransport, folder: str) -> None:
        super().__init__(transport, folder, [_LAYOUT])
        self._kubectl = transport.kubectl
        self._started = self._next_query = time.monotonic()
        self.layout: Layout | None = None
        self.indexes: dict[int, list[PodIndex]] = {}  # by position

    def objects(self) -> BatchObjects:
        """Fetch the Jobs and pods. Skip succeeded pods, which are many and listed in their Job."""
        jobs = self._kubectl.get("jobs", self._selector)
        live = self._kubectl.get("pods", self._selector, "--field-selector=status.phase!=Succeeded")
        return BatchObjects([*jobs, *live])

    def remove_all(self) -> None:
        """Delete the Jobs, and with them the objects that they own."""
        self._kubectl.check_output(*_REMOVE, "jobs", self._selector)

    def remove(self, chosen: Iterable[Object]) -> None:
        if names := [f"{each['kind']}/{each['metadata']['name']}" for each in chosen]:
            self._kubectl.check_output(*_REMOVE, *names)

    def record_cancelled(self, handles: Sequence[JobHandle]) -> None:
        super().record_cancelled(handles)
        self._next_query = 0

    def record_ended(self, ended: dict[int, JobStatus]) -> None:
        super().record_ended(ended)
        if len(self._ended) == len(self.indexes):
            self.remove_all()

    @property
    def _selector(self) -> str:
        return f"--selector={pods.BATCH_LABEL}={self.layout and self.layout.name}"

    def _is_fresh(self, handles: Sequence[JobHandle]) -> bool:
        now = time.monotonic()
        if now < self._next_query and all(h.position in self._last for h in handles):
            live = [h for h in handles if not self._last[h.position].state.is_final]
            if not self._exit_records(live):
                return True
        self._next_query = now + status.query_interval_s(now - self._started)
        return False

    def _job_ids(self, files: Mapping[str, bytes]) -> dict[int, str]:
        self.layout = Layout.parse(files[_LAYOUT]) if _LAYOUT in files else None
        self.indexes = self.layout.indexes() if self.layout else {}
        self.is_sweep = len(self.indexes) > 1
        return {position: "{}-{}".format(*indexes[0]) for position, indexes in self.indexes.items()}

    def _failure_reason(self, detail: str) -> FailureReason | None:
        return states.failure_reason(detail)

    def _query(self, handles: Sequence[JobHandle]) -> dict[int, JobStatus]:
        objects, records = self.objects(), self._exit_records(handles)
        statuses = {
            h.position: self._unit_status(objects, h.position, records.get(h.position))
            for h in handles
        }
        # Remove the pending pods of ended units, which would start only to find their group gone.
        ended = (
            self.indexes[position] for position, each in statuses.items() if each.state.is_final
        )
        self.remove(pod for indexes in ended for pod in objects.pods(indexes, "Pending"))
        return statuses

    def _unit_status(self, objects: BatchObjects, position: int, record: Exit | None) -> JobStatus:
        """Trust the exit record first: a unit writes it before the cluster sees the unit end."""
        indexes, live = self.indexes[position], objects.live_status(self.indexes[position])
        if record and record.cause != Cause.SIGNAL:
            return JobStatus(State.LOST)
        if position in self._cancelled:
            return live if live and live.state == State.RUNNING else JobStatus(State.CANCELLED)
        return live or objects.final_status(indexes, was_signalled=record is not None)
