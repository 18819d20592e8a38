"""The units of which all has come home, so that their site need not be asked again."""

from dataclasses import dataclass
from pathlib import Path

from packjob import records
from packjob.backends.base import JobStatus

FILE = ".fetched"
VERSION = 1

# By a unit's name: the batch that was fetched, and the scheduler's last word on it.
Units = dict[str, tuple[int, JobStatus]]


@dataclass(frozen=True)
class _Note:
    units: Units


def read(run: Path) -> Units:
    path = run / FILE
    return records.read(path, _Note, VERSION, "Remove that file.").units if path.exists() else {}


def write(run: Path, units: Units) -> None:
    records.write(run / FILE, _Note(units), VERSION, is_large=True)
