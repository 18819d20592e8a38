"""packjob-runs/RUN in a project."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from packjob import atomic, folders, records
from packjob.errors import InputError, suggestion
from packjob.runs import receipt
from packjob.runs.receipt import Receipt

LATEST = "latest"


def new_name(now: datetime) -> str:
    """Sorts by time, and differs between projects that share a site's store."""
    return f"{now.astimezone(UTC):%Y%m%d-%H%M%S}-{os.urandom(3).hex()}"


@contextmanager
def drafting(project: Path, name: str) -> Iterator[Path]:
    """A new run's folder. It is removed again if the block fails."""
    runs = project / folders.RUNS
    (runs / name).mkdir(parents=True)
    if not (runs / ".gitignore").exists():
        atomic.write(runs / ".gitignore", "*\n")
    try:
        yield runs / name
    except BaseException:
        shutil.rmtree(runs / name, ignore_errors=True)
        raise


def mark_latest(run: Path) -> None:
    atomic.link(run.with_name(LATEST), run.name)


def write_receipt(run: Path, record: Receipt) -> None:
    records.write(run / receipt.FILE, record, receipt.VERSION)


def read_receipt(run: Path) -> Receipt:
    remedy = f"Restore it in {run}, or remove that folder."
    return records.read(run / receipt.FILE, Receipt, receipt.VERSION, remedy)


def find(project: Path, wanted: str) -> Path:
    """A run by its name, the start or the end of its name, or its path."""
    runs = project / folders.RUNS
    name = Path(wanted).name
    if name and (runs / name / receipt.FILE).exists():
        return (runs / name).resolve()
    known = sorted(path.parent.name for path in runs.glob(f"[0-9]*/{receipt.FILE}"))
    if not known:
        raise InputError(f"{project} has no runs yet. Start one with `packjob submit`.")
    if name == LATEST:
        return runs / known[-1]
    fitting = [run for run in known if run.startswith(name) or run.endswith(name)]
    if len(fitting) == 1:
        return runs / fitting[0]
    cause = "names several runs" if fitting else "is not a run of this project"
    raise InputError(f'"{wanted}" {cause}. {suggestion(name, (fitting or known)[-5:])}')
