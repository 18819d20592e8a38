"""How a batch's units stand. Once all have ended, its objects are removed."""

from collections.abc import Iterable, Mapping, Sequence

from packjob.agent.records import Cause, Exit
from packjob.backends import status
from packjob.backends.job_status import FailureReason, JobHandle, JobStatus, State
from packjob.backends.job_template import SUBMITTED
from packjob.backends.kubernetes import pods
from packjob.backends.kubernetes.client.kubectl import Object
from packjob.backends.kubernetes.render import layout
from packjob.backends.kubernetes.render.layout import Layout, Seat
from packjob.backends.kubernetes.status import states
from packjob.backends.kubernetes.status.states import BatchObjects
from packjob.backends.kubernetes.transfer.transport import VolumeTransport

_LAYOUT = f"{SUBMITTED}/{layout.FILE}"
_REMOVE = ("delete", "--ignore-not-found", "--wait=false")


class StatusReader(status.StatusReader):
    scheduler = "Kubernetes"

    def __init__(self, host: VolumeTransport, folder: str) -> None:
        super().__init__(host, folder, [_LAYOUT])
        self._kubectl = host.kubectl
        self.layout: Layout | None = None
        self.seats: dict[int, list[Seat]] = {}  # by position

    def scene(self) -> BatchObjects:
        """A sweep's pods are many, and those that have succeeded are all listed in their Job."""
        jobs = self._kubectl.get("jobs", self._selector)
        live = self._kubectl.get("pods", self._selector, "--field-selector=status.phase!=Succeeded")
        return BatchObjects([*jobs, *live])

    def remove_all(self) -> None:
        """The Jobs own the rest."""
        self._kubectl.check_output(*_REMOVE, "jobs", self._selector)

    def remove(self, chosen: Iterable[Object]) -> None:
        if names := [f"pod/{pod['metadata']['name']}" for pod in chosen]:
            self._kubectl.check_output(*_REMOVE, *names)

    def note_ended(self, ended: dict[int, JobStatus]) -> None:
        super().note_ended(ended)
        if len(self._endings) == len(self.seats):
            self.remove_all()

    @property
    def _selector(self) -> str:
        return f"--selector={pods.BATCH_LABEL}={self.layout and self.layout.name}"

    def _identify(self, files: Mapping[str, bytes]) -> dict[int, str]:
        self.layout = Layout.parse(files[_LAYOUT]) if _LAYOUT in files else None
        self.seats = self.layout.seats() if self.layout else {}
        self.is_sweep = len(self.seats) > 1
        return {position: "{}-{}".format(*seats[0]) for position, seats in self.seats.items()}

    def _trouble_of(self, detail: str) -> FailureReason | None:
        return states.trouble_of(detail)

    def _ask(self, tickets: Sequence[JobHandle]) -> dict[int, JobStatus]:
        scene, records = self.scene(), self._records(tickets)
        seen = {
            t.position: self._judge(scene, t.position, records.get(t.position)) for t in tickets
        }
        # They would wait for a node, only to find their group gone.
        ended = (self.seats[position] for position, each in seen.items() if each.state.is_final)
        self.remove(pod for seats in ended for pod in scene.pods(seats, "Pending"))
        return seen

    def _judge(self, scene: BatchObjects, position: int, record: Exit | None) -> JobStatus:
        """The record is the last thing that a unit writes, and the cluster learns of it later."""
        seats, live = self.seats[position], scene.live(self.seats[position])
        if record and record.cause != Cause.SIGNAL:
            return JobStatus(State.LOST)
        if position in self._cancelled:
            return live if live and live.state == State.RUNNING else JobStatus(State.CANCELLED)
        return live or scene.ending(seats, was_signalled=record is not None)
