"""The types in which a backend reports on a job."""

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
    """The reason for which a scheduler stopped or held a job."""

    DISK = "disk"
    IMAGE = "image"
    INPUT = "input"
    MEMORY = "memory"
    NODE = "node"
    POLICY = "policy"
    TIME = "time"


@dataclass(frozen=True)
class JobStatus:
    """The state of one job, as its scheduler reports it.

    A backend never reports `done`, and reports `failed` only if the scheduler stopped or refused
    the job. Any other job that has ended is `lost`, and its exit record then decides the state.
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
    job_id: str | None = None  # if it differs from the batch's id

    @property
    def is_unlisted(self) -> bool:
        """Return whether the scheduler only failed to list the job, which may still be running."""
        return self.state == State.LOST and (self.detail or "").endswith(UNLISTED)


@dataclass(frozen=True)
class JobHandle:
    """Identifies a unit among the jobs of its batch."""

    position: int = 0
    folder: str = "."  # the unit's folder, relative to the batch's folder
    replicas: Sequence[str] = ()  # if each replica is a job, their positions start at `position`
    # For `exec_command`: the task to reach, and the number of its node or replica in the unit.
    rank: int = 0
    member: int = 0
