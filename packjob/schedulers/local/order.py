"""What the local scheduler renders: all that its worker needs to start a job."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from packjob import records
from packjob.node.gpus import Fit
from packjob.schedulers.scheduler import SUBMITTED
from packjob.spec.paths import Mount

NAME = "local.json"
VERSION = 1


@dataclass(frozen=True)
class Order:
    unit: str
    image: str
    runtime: str
    cpus: int
    gpus: int
    shared_memory_mib: int
    mounts: list[Mount]
    pass_env: list[str]
    files: list[str]
    gpu_fit: Fit | None = None

    def text(self) -> str:
        return records.dumps({"version": VERSION, **vars(self)})

    @classmethod
    def load(cls, run: Path) -> Self:
        return records.read(run / SUBMITTED / NAME, cls, VERSION, "Submit the job again.")
