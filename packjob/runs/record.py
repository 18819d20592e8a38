"""What was submitted, and where. schema.py has the form in which run.json stores it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from packjob import plugins, records
from packjob.agent.checkout import Checkout
from packjob.pins import Environment
from packjob.runs.schema import VERSION
from packjob.spec.plan import Plan
from packjob.spec.resources import MAX_REPEATS
from packjob.spec.units import Unit
from packjob.store.cache import Blob

MAX_BYTES = 1 << 30

_NOT_IN_A_PATH = r"[\0\ud800-\udc7f\udd00-\udfff]"  # the other surrogates stand for bytes


@dataclass(frozen=True)
class Batch:
    """The jobs that one `submit` or `retry` handed to the scheduler."""

    folder: str = "."  # within the run's
    job_id: str | None = None  # None until the scheduler has answered


@dataclass(frozen=True)
class Attempt:
    """One submission of a unit. The scheduler's own restarts use up numbers too."""

    number: int
    batch: int  # an index into the run's batches
    position: int  # among the batch's jobs
    disk_mib: int  # as asked for, or else as worked out
    unit: Unit | None = None  # None: the plan's
    inputs: dict[str, Blob] = field(default_factory=dict)  # the checkpoint at which it started


@dataclass(frozen=True)
class UnitRecord:
    name: str
    image: str  # the manifest's digest
    content: str  # the config's digest, which no compressor affects
    attempts: list[Attempt]
    lock: int = 0  # an index into the run's locks
    hash: str = ""  # the plan's, with the image, the code and the inputs


@dataclass(frozen=True)
class Skipped:
    """A unit that an earlier run had done."""

    name: str
    run: str
    name_there: str


@dataclass(frozen=True)
class Origin:
    """The run that a rerun repeats."""

    run: str
    file: str | None = None  # the export from which its code came, however many reruns ago


@dataclass(frozen=True)
class RunRecord:
    run: str
    created: str
    packjob: str
    site: str | None
    login: dict[str, object] | None  # how the transport reaches the site
    scheduler: str
    runtime: str
    git_commit: str | None
    snapshot: str
    inputs: dict[str, Blob]  # by path
    units: list[UnitRecord]  # in the plan's order
    plan: Plan
    locks: list[Environment]
    project: str  # its name, and so the image's in a registry
    batches: list[Batch]
    folder: str | None = None  # on the site; None if the scheduler works in the run's own folder
    skipped: list[Skipped] = field(default_factory=list)
    origin: Origin | None = None
    git_dirty: bool | None = None  # whether the snapshot differs from the commit, if that is known
    checkout: Checkout | None = None  # what git tells the job
    version: int = VERSION

    @property
    def is_local(self) -> bool:
        """Whether its jobs run on this machine."""
        return self.scheduler == plugins.LOCAL and self.login is None

    def faults(self) -> Iterator[str]:
        """Yield each way in which the record contradicts itself, although its types are right."""
        names = [unit.name for unit in self.units]
        planned = [unit.name for unit in self.plan.units]
        if not names or names != planned or len({*names}) < len(names):
            yield "its units are not those of its plan"
        if any(not 0 <= unit.lock < len(self.locks) for unit in self.units):
            yield "a unit has no lock"
        if not all(unit.attempts for unit in self.units):
            yield "a unit has no attempt"
        attempts = [attempt for unit in self.units for attempt in unit.attempts]
        if any(not 0 <= attempt.batch < len(self.batches) for attempt in attempts):
            yield "an attempt has no batch"
        folders = [self.run, self.folder or ".", *names, *(batch.folder for batch in self.batches)]
        if not all(folders) or re.search(_NOT_IN_A_PATH, "".join(folders)):
            yield "a name cannot be that of a folder"
        units = [*self.plan.units, *(attempt.unit for attempt in attempts if attempt.unit)]
        if any(not 0 <= count < records.LARGEST for count in _counts(units, attempts)):
            yield "a count is out of range"
        if any(unit.repeat > MAX_REPEATS for unit in units):
            yield "a unit has too many repeats"


def _counts(units: list[Unit], attempts: list[Attempt]) -> Iterator[int]:
    for attempt in attempts:
        yield from (attempt.number, attempt.position, attempt.disk_mib)
    for unit in units:
        yield from (unit.repeat, unit.resources.memory_mib, unit.resources.time_s or 0)
