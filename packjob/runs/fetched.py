"""The file that lists the units that are fully fetched, so that their site is not asked again."""

from dataclasses import dataclass
from pathlib import Path

from packjob import records
from packjob.backends.job_status import FailureReason, JobStatus, State
from packjob.runs.layout import RunLayout

VERSION = 1

# By a unit's name: the batch that was fetched, and the job's last status.
Units = dict[str, tuple[int, JobStatus]]


@dataclass(frozen=True)
class _StoredStatus:
    state: State
    detail: str | None = None
    trouble: FailureReason | None = None  # JobStatus.reason
    starts: int = 0
    host: str | None = None
    started: float | None = None
    peak_memory_mib: int | None = None
    memory_mib: int | None = None
    job_id: str | None = None


@dataclass(frozen=True)
class _Stored:
    units: dict[str, tuple[int, _StoredStatus]]


def read(run: Path) -> Units:
    if not (path := run / RunLayout.FETCHED).exists():
        return {}
    stored = records.read(path, _Stored, VERSION, "Remove that file.").units
    return {name: (n, JobStatus(*vars(seen).values())) for name, (n, seen) in stored.items()}


def write(run: Path, units: Units) -> None:
    stored = {name: (n, _StoredStatus(*vars(seen).values())) for name, (n, seen) in units.items()}
    records.write(run / RunLayout.FETCHED, _Stored(stored), VERSION, is_large=True)
