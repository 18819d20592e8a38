"""What a scheduler reports about a job."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum

# The detail of a job that its scheduler did not list ends with this.
UNLISTED = "no longer lists it"
# The detail of a job that a site's own rule held or removed starts with this.
BY_POLICY = "the pool's policy"


class State(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    HELD = "held"
    DONE = "done"
    FAILED = "failed"
    CANCELLED = "cancelled"
    LOST = "lost"

    @property
    def is_final(self) -> bool:
        return self not in (State.QUEUED, State.RUNNING, State.HELD)


class FailureReason(StrEnum):
    """Why a scheduler stopped or held a job."""

    DISK = "disk"
    IMAGE = "image"
    INPUT = "input"
    MEMORY = "memory"
    NODE = "node"
    POLICY = "policy"
    TIME = "time"


@dataclass(frozen=True)
class JobStatus:
    """A backend never reports `done`, and reports `failed` only if it stopped or refused the job.

    It reports any other job that has ended as `lost`. The exit record then decides the state.
    """

    state: State
    detail: str | None = None
    reason: FailureReason | None = None
    # These describe the latest start, for a backend on which the agent's files cannot be read yet.
    starts: int = 0
    host: str | None = None
    started: float | None = None
    peak_memory_mib: int | None = None
    memory_mib: int | None = None
    job_id: str | None = None  # if it is not the batch's

    @property
    def is_unlisted(self) -> bool:
        """Whether the scheduler only failed to list the job, which may still be running."""
        return self.state == State.LOST and (self.detail or "").endswith(UNLISTED)


@dataclass(frozen=True)
class JobHandle:
    """Identifies a unit among the jobs of its batch."""

    position: int = 0
    folder: str = "."  # the unit's, relative to the batch's
    replicas: Sequence[str] = ()  # if each replica is a job, they follow from `position` on
