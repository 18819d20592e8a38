"""What the local scheduler renders: all that its workers need to start a batch's jobs."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from packjob import records
from packjob.agent.gpus import Fit
from packjob.backends.job_status import JobHandle
from packjob.backends.job_template import SUBMITTED
from packjob.backends.local import pid_lock
from packjob.spec.paths import Mount

NAME = "local.json"
VERSION = 1


@dataclass(frozen=True)
class Need:
    """Of one task."""

    cpus: int
    gpus: int
    shared_memory_mib: int
    gpu_fit: Fit | None


@dataclass(frozen=True)
class LocalJob:
    units: list[str]
    image: str
    runtime: str
    tasks: list[Need]
    repeats: int
    mounts: list[Mount]
    pass_env: list[str]
    files: list[str]
    way_back: str | None  # in a sweep: from a unit's folder to that of these files


@dataclass(frozen=True)
class Entry:
    """One unit of a batch."""

    order: LocalJob
    name: str
    folder: Path
    desk: Path  # where its worker shows its presence


@dataclass(frozen=True)
class LocalBatch:
    orders: list[LocalJob]
    units_folder: str
    at_once: int | None

    def text(self) -> str:
        return records.dumps({"version": VERSION, **vars(self)})

    def entries(self, batch: Path) -> Iterator[Entry]:
        named = ((order, name) for order in self.orders for name in order.units)
        for position, (order, name) in enumerate(named):
            folder = f"{self.units_folder}/{name}" if order.way_back else "."
            desk = pid_lock.state_folder(batch, JobHandle(position, folder))
            yield Entry(order, name, batch / folder, desk)

    @classmethod
    def load(cls, batch: Path) -> Self:
        return records.read(batch / SUBMITTED / NAME, cls, VERSION, "Submit the job again.")
