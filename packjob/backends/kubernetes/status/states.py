"""How a unit stands, from its Jobs and their pods. Pure."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime

from packjob.backends.job_status import FailureReason, JobStatus, State
from packjob.backends.kubernetes import pods
from packjob.backends.kubernetes.client.kubectl import Object
from packjob.backends.kubernetes.render.layout import Seat

INDEX = "batch.kubernetes.io/job-completion-index"
TAKEN_AWAY = "its pod was evicted, preempted or deleted"

_TROUBLES = {
    "OOMKilled": FailureReason.MEMORY,
    "DeadlineExceeded": FailureReason.TIME,
    r"Evicted: .*(ephemeral local storage|EmptyDir)": FailureReason.DISK,
    "|".join([*pods.PULL_FAILURES, "StartError"]): FailureReason.IMAGE,
    rf"Evict|Preempt|Terminat|Deletion|Node|OutOf|UnexpectedAdmission"
    rf"|{TAKEN_AWAY}": FailureReason.NODE,
}


def trouble_of(detail: str) -> FailureReason | None:
    return next((kind for sign, kind in _TROUBLES.items() if re.match(sign, detail)), None)


class BatchObjects:
    """A batch's Jobs, and those of their pods that have not succeeded."""

    def __init__(self, objects: Sequence[Object]) -> None:
        self.jobs = {each["metadata"]["name"]: each for each in objects if each["kind"] == "Job"}
        self._ended = {name: set(_ended_indexes(job)) for name, job in self.jobs.items()}
        self._pods: dict[Seat, list[Object]] = defaultdict(list)
        for pod in sorted(objects, key=lambda each: each["metadata"]["creationTimestamp"]):
            meta = pod["metadata"]
            if pod["kind"] == "Pod" and (index := meta.get("annotations", {}).get(INDEX)):
                self._pods[meta["labels"].get("job-name"), int(index)].append(pod)

    def pods(self, seats: Sequence[Seat], *phases: str) -> list[Object]:
        """The latest of each seat, if it is in one of the phases."""
        latest = (pod for seat in seats for pod in self._pods.get(seat, [])[-1:])
        return [pod for pod in latest if pods.phase(pod) in phases]

    def is_over(self, seats: Sequence[Seat]) -> bool:
        """Whether one of them will get no other pod."""
        return any(name not in self.jobs or index in self._ended[name] for name, index in seats)

    def live(self, seats: Sequence[Seat]) -> JobStatus | None:
        """None if it has ended. A group counts as waiting until all of its pods run."""
        running, waiting = self.pods(seats, "Running"), self.pods(seats, "Pending")
        if self.is_over(seats):
            return _running(running[0]) if running else None
        for fault in filter(None, map(pods.fault, waiting)):
            return JobStatus(State.HELD, fault, trouble_of(fault))
        if waiting:
            causes = filter(None, map(pods.unplaced, waiting))
            return JobStatus(State.QUEUED, next(causes, "its pod is starting"))
        if running:
            return _running(running[0])
        is_parked = any(self.jobs[name]["spec"].get("suspend") for name, _ in seats)
        return JobStatus(State.QUEUED, "its queue has not admitted it yet" if is_parked else None)

    def ending(self, seats: Sequence[Seat], was_signalled: bool) -> JobStatus:
        """Of a unit that has no exit record, or one that tells of SIGTERM."""
        failed = self.pods(seats, "Failed")
        if detail := next(filter(None, map(_blow, failed)), None):
            return JobStatus(State.FAILED, detail, trouble_of(detail))
        is_listed = all(name in self.jobs for name, _ in seats)
        if was_signalled or (is_listed and not failed):
            return JobStatus(State.FAILED, TAKEN_AWAY, FailureReason.NODE)
        return JobStatus(State.LOST, None if is_listed else "Kubernetes no longer lists its Job")


def _running(pod: Object) -> JobStatus:
    since = pods.state(pod, "running").get("startedAt")
    started = datetime.fromisoformat(since).timestamp() if since else None
    return JobStatus(State.RUNNING, host=pod["spec"].get("nodeName"), started=started)


def _blow(pod: Object) -> str | None:
    """What the cluster did to a pod that failed."""
    end = pods.state(pod, "terminated")
    own = end if end.get("reason") in ("OOMKilled", "StartError") else {}
    for each in (pod["status"], *pods.conditions(pod, "DisruptionTarget"), own):
        if reason := each.get("reason"):
            return f"{reason}: {each.get('message', '')}".rstrip(": .")
    return None


def _ended_indexes(job: Object) -> Iterator[int]:
    status = job.get("status", {})
    if any(any(pods.conditions(job, kind)) for kind in ("Failed", "FailureTarget")):
        yield from range(job["spec"]["completions"])
    listed = f"{status.get('completedIndexes', '')},{status.get('failedIndexes', '')}"
    for first, last in re.findall(r"(\d+)(?:-(\d+))?", listed):
        yield from range(int(first), int(last or first) + 1)
