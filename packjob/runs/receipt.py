"""run.json: what was submitted, and where."""

from dataclasses import dataclass, field

from packjob.pins import Environment
from packjob.schedulers.hosts.logins import Login
from packjob.spec.plan import Plan, Unit
from packjob.store.cache import Blob

FILE = "run.json"
VERSION = 1
MAX_BYTES = 1 << 30


@dataclass(frozen=True)
class Batch:
    """What one `submit` or `retry` handed to the scheduler."""

    folder: str = "."  # within the run's
    job_id: str | None = None  # None until the scheduler has answered


@dataclass(frozen=True)
class Attempt:
    """Where the scheduler starts the job again, the next one's number skips."""

    number: int
    batch: int  # its place among the receipt's
    position: int  # among the batch's jobs
    disk_mib: int  # as asked for, or else as worked out
    unit: Unit | None = None  # None: the plan's
    inputs: dict[str, Blob] = field(default_factory=dict)  # its own: the checkpoint it began at


@dataclass(frozen=True)
class UnitRecord:
    name: str
    image: str  # the manifest's digest
    content: str  # the config's digest, which no compressor affects
    attempts: list[Attempt]
    lock: int = 0  # its place among the receipt's locks
    hash: str = ""  # the plan's, with the image, the code and the inputs


@dataclass(frozen=True)
class Skipped:
    """A unit that an earlier run had done."""

    name: str
    run: str
    name_there: str


@dataclass(frozen=True)
class Origin:
    """What a rerun repeats."""

    run: str
    file: str | None = None  # the export from which its code came, however many reruns ago


@dataclass(frozen=True)
class Receipt:
    run: str
    created: str
    packjob: str
    site: str | None
    login: Login | None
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
