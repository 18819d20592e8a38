"""What a scheduler is."""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Protocol, runtime_checkable

from packjob.backends.machines import Survey
from packjob.errors import PackjobError
from packjob.runtimes.node_image import NodeImage
from packjob.spec import paths
from packjob.spec.plan import Plan
from packjob.spec.resources import Resources
from packjob.spec.site import Site
from packjob.spec.units import Unit
from packjob.transport.base import ExecCommand

# In a run's folder. A scheduler starts the agent on the submitted files, keeps the two logs,
# and puts the agent's results beside them.
SUBMITTED = "submitted"
SIF = "image.sif"  # under SUBMITTED
# In a run of several units, each has a folder in this one for its logs and results.
UNITS = "units"
# Ends the detail of a job that its scheduler did not list.
UNLISTED = "no longer lists it"
# Starts the detail of a job that a site's own rule held or removed.
BY_POLICY = "the pool's policy"


class RefusedError(PackjobError):
    """The scheduler certainly did not take the job."""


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
    """For what a scheduler stopped or held a job."""

    DISK = "disk"
    IMAGE = "image"
    INPUT = "input"
    MEMORY = "memory"
    NODE = "node"
    POLICY = "policy"
    TIME = "time"


@dataclass(frozen=True)
class JobStatus:
    """A scheduler never says `done`, and says `failed` only of a job that it stopped or refused.

    Any other job that has ended is `lost`, until its exit record tells more.
    """

    state: State
    detail: str | None = None
    trouble: FailureReason | None = None
    # What the scheduler knows of the latest start, where the agent's own files are out of sight.
    starts: int = 0
    host: str | None = None
    started: float | None = None
    peak_memory_mib: int | None = None
    memory_mib: int | None = None
    job_id: str | None = None  # if the unit has another than its batch

    @property
    def is_unlisted(self) -> bool:
        """Whether the only sign of its end is that the scheduler left it out, which may pass."""
        return self.state == State.LOST and (self.detail or "").endswith(UNLISTED)


@dataclass(frozen=True)
class JobHandle:
    """A unit's place among the jobs that were submitted together."""

    position: int = 0
    folder: str = "."  # the unit's, as seen from the batch's
    replicas: Sequence[str] = ()  # if each is a job, from `position` on


@dataclass(frozen=True)
class Job:
    """A unit, ready to be rendered. In a sweep it stands for all that ask for the same."""

    run: str
    plan: Plan
    unit: Unit
    runtime: str
    image: str  # its digest, after its name in the registry if the nodes pull it
    files: list[str]  # in `submitted`
    disk_mib: int
    freight: NodeImage | None = None  # the image, if the nodes get it from the site's store
    packages: frozenset[str] = frozenset()  # the names of those that are locked
    attempt: int = 1
    image_env: dict[str, str] = field(default_factory=dict)
    # These are set only in a sweep.
    names: Sequence[str] = ()  # of its units
    part: str = ""  # its own folder under SUBMITTED
    batch: str = "."  # the folder, within the run's, that holds SUBMITTED

    @property
    def submitted(self) -> str:
        return posixpath.join(SUBMITTED, self.part) if self.part else SUBMITTED

    @property
    def units_folder(self) -> str:
        """As seen from the batch's folder."""
        return UNITS if self.batch == "." else f"../{UNITS}"

    def in_part(self, files: dict[str, str]) -> dict[str, str]:
        """Files of its own, by their paths under SUBMITTED."""
        return {posixpath.join(self.part, name): text for name, text in files.items()}

    def from_unit(self, path: str) -> str:
        """A path in the batch's folder, as seen from a unit's."""
        return posixpath.normpath(f"../../{self.batch}/{path}") if self.part else path

    @property
    def all_files(self) -> list[str]:
        """With those that the scheduler downloads."""
        return [*self.files, *map(paths.place, self.plan.urls)]


class Backend(Protocol):
    """Each object serves one batch: the units that are submitted together."""

    @property
    def has_nodes(self) -> bool:
        """Whether jobs run on other machines, to which the image has to travel."""

    @property
    def works_in_place(self) -> bool:
        """Whether a unit's scratch space is in its folder on the host, for all its tasks."""

    @property
    def takes_sif(self) -> bool:
        """Whether Apptainer on its nodes is to get a SIF, and not layers."""

    def accept(self, plan: Plan, site: Site, runtime: str | None) -> str:
        """Refuse what cannot work, before anything is built. Gives the runtime to use."""

    def render(self, jobs: Sequence[Job], site: Site) -> dict[str, str]:
        """The scheduler's own files under SUBMITTED, by name, the main one first. Pure."""

    def submit(self, jobs: Sequence[Job], folder: str, site: Site) -> str:
        """Hand over a rendered batch in its folder on the host, and give the scheduler's id."""

    def observe(self, folder: str, tickets: Sequence[JobHandle]) -> list[JobStatus] | None:
        """In a fixed number of calls. None if nothing shows that the scheduler got the batch."""

    def cancel(self, folder: str, tickets: Sequence[JobHandle], are_all: bool) -> None:
        """`are_all` tells that no other unit of the batch is left."""

    def survey(self, folder: str, ticket: JobHandle, asked: Resources) -> Survey:
        """The machines on which a waiting job might run."""

    def door(self, folder: str, ticket: JobHandle) -> ExecCommand: ...


@runtime_checkable
class Orchestrator(Protocol):
    """A scheduler that takes the agent in the image, and itself keeps secrets and makes mounts."""

    def vet(self, jobs: Sequence[Job], site: Site) -> None:
        """Refuse what the cluster would, before anything is sent."""
