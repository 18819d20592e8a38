"""Work out a unit's status from its Jobs and their pods, without calling the cluster."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from datetime import datetime

from packjob.agent.pods.jobs_api import ended_indexes
from packjob.backends.job_status import FailureReason, JobStatus, State
from packjob.backends.kubernetes import pods
from packjob.backends.kubernetes.client.kubectl import Object
from packjob.backends.kubernetes.render.layout import PodIndex

INDEX = "batch.kubernetes.io/job-completion-index"
# Run folders store this text, and `failure_reason` looks for it, so it must not change.
POD_REMOVED = "its pod was evicted, preempted or deleted"

_FAILURE_REASONS = {
    "OOMKilled": FailureReason.MEMORY,
    "DeadlineExceeded": FailureReason.TIME,
    r"Evicted: .*(ephemeral local storage|EmptyDir)": FailureReason.DISK,
    "|".join([*pods.PULL_FAILURES, "StartError"]): FailureReason.IMAGE,
    rf"Evict|Preempt|Terminat|Deletion|Node|OutOf|UnexpectedAdmission"
    rf"|{POD_REMOVED}": FailureReason.NODE,
}


def failure_reason(detail: str) -> FailureReason | None:
    return next(
        (kind for pattern, kind in _FAILURE_REASONS.items() if re.match(pattern, detail)), None
    )


class BatchObjects:
    """A batch's Jobs, and those of their pods that have not succeeded."""

    def __init__(self, objects: Sequence[Object]) -> None:
        self.jobs = {each["metadata"]["name"]: each for each in objects if each["kind"] == "Job"}
        self._ended = {name: ended_indexes(job) for name, job in self.jobs.items()}
        self._pods: dict[PodIndex, list[Object]] = defaultdict(list)
        for pod in sorted(objects, key=lambda each: each["metadata"]["creationTimestamp"]):
            meta = pod["metadata"]
            if pod["kind"] == "Pod" and (index := meta.get("annotations", {}).get(INDEX)):
                self._pods[meta["labels"].get("job-name"), int(index)].append(pod)

    def pods(self, indexes: Sequence[PodIndex], *phases: str) -> list[Object]:
        """Return the latest pod of each index, if it is in one of the phases."""
        latest = (pod for index in indexes for pod in self._pods.get(index, [])[-1:])
        return [pod for pod in latest if pods.phase(pod) in phases]

    def waiting(self, indexes: Sequence[PodIndex]) -> list[Object]:
        """Return the Jobs that have no other indexes, and that a coordinator has yet to start."""
        counts = Counter(name for name, _ in indexes if name in self.jobs)
        whole = (self.jobs[n] for n in counts if self.jobs[n]["spec"]["completions"] == counts[n])
        return [job for job in whole if job["spec"].get("parallelism") == 0]

    def has_ended(self, indexes: Sequence[PodIndex]) -> bool:
        """Return whether any of the indexes will get no further pod."""
        return any(name not in self.jobs or index in self._ended[name] for name, index in indexes)

    def live_status(self, indexes: Sequence[PodIndex]) -> JobStatus | None:
        """Return None if the unit has ended. A group is queued until all of its pods run."""
        running, waiting = self.pods(indexes, "Running"), self.pods(indexes, "Pending")
        if self.has_ended(indexes):
            return _running(running[0]) if running else None
        for error in filter(None, map(pods.start_error, waiting)):
            return JobStatus(State.HELD, error, failure_reason(error))
        if waiting:
            causes = filter(None, map(pods.unschedulable_reason, waiting))
            return JobStatus(State.QUEUED, next(causes, "its pod is starting"))
        if running:
            return _running(running[0])
        if any(self.jobs[name]["spec"].get("parallelism") == 0 for name, _ in indexes):
            return JobStatus(State.QUEUED, "the step's coordinator pod has yet to start it")
        is_suspended = any(self.jobs[name]["spec"].get("suspend") for name, _ in indexes)
        return JobStatus(
            State.QUEUED, "its queue has not admitted it yet" if is_suspended else None
        )

    def final_status(self, indexes: Sequence[PodIndex], was_signalled: bool) -> JobStatus:
        """Return the status of an ended unit whose exit record is missing or reports SIGTERM."""
        failed = self.pods(indexes, "Failed")
        if detail := next(filter(None, map(_failure_detail, failed)), None):
            return JobStatus(State.FAILED, detail, failure_reason(detail))
        is_listed = all(name in self.jobs for name, _ in indexes)
        if was_signalled or (is_listed and not failed):
            return JobStatus(State.FAILED, POD_REMOVED, FailureReason.NODE)
        return JobStatus(State.LOST, None if is_listed else "Kubernetes no longer lists its Job")


def _running(pod: Object) -> JobStatus:
    since = pods.state(pod, "running").get("startedAt")
    started = datetime.fromisoformat(since).timestamp() if since else None
    return JobStatus(State.RUNNING, host=pod["spec"].get("nodeName"), started=started)


def _failure_detail(pod: Object) -> str | None:
    """Return the reason, if the cluster made a pod fail."""
    end = pods.state(pod, "terminated")
    own = end if end.get("reason") in ("OOMKilled", "StartError") else {}
    for each in (pod["status"], *pods.conditions(pod, "DisruptionTarget"), own):
        if reason := each.get("reason"):
            return f"{reason}: {each.get('message', '')}".rstrip(": .")
    return None
