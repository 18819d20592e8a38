"""Describe a batch in local.json, from which the local workers start its jobs."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from packjob import records
from packjob.agent.gpus import Fit
from packjob.backends.dependencies import Dependency
from packjob.backends.job_status import JobHandle
from packjob.backends.job_template import SUBMITTED
from packjob.backends.local import pid_lock
from packjob.spec.paths import Mount

NAME = "local.json"
VERSION = 1


@dataclass(frozen=True)
class TaskResources:
    """What one task asks for."""

    cpus: int
    gpus: int
    shared_memory_mib: int
    gpu_fit: Fit | None


@dataclass(frozen=True)
class LocalJob:
    units: list[str]
    image: str
    runtime: str
    tasks: list[TaskResources]
    repeats: int
    mounts: list[Mount]
    pass_env: list[str]
    files: list[str]
    submitted_link: str | None  # in a sweep, the path from a unit's folder to these files
    receives: bool = False


@dataclass(frozen=True)
class LocalUnit:
    """One unit of a batch, with its folders."""

    job: LocalJob
    name: str
    folder: Path
    state_folder: Path  # holds its worker's lock and markers


@dataclass(frozen=True)
class LocalBatch:
    jobs: list[LocalJob]
    units_folder: str
    at_once: int | None
    after: list[Dependency] = field(default_factory=list)

    def text(self) -> str:
        return records.dumps({"version": VERSION, **vars(self)})

    def units(self, batch: Path) -> Iterator[LocalUnit]:
        named = ((job, name) for job in self.jobs for name in job.units)
        for position, (job, name) in enumerate(named):
            folder = f"{self.units_folder}/{name}" if job.submitted_link else "."
            state_folder = pid_lock.state_folder(batch, JobHandle(position, folder))
            yield LocalUnit(job, name, batch / folder, state_folder)

    @classmethod
    def load(cls, batch: Path) -> Self:
        return records.read(batch / SUBMITTED / NAME, cls, VERSION, "Submit the job again.")
