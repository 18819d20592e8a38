"""run.json: what was submitted, and where."""

from dataclasses import dataclass, field

from packjob.pins import Environment
from packjob.spec.plan import Plan
from packjob.spec.resources import Resources
from packjob.store.cache import Blob

FILE = "run.json"
VERSION = 1


@dataclass(frozen=True)
class Login:
    """How the site was reached, so that a run stays reachable when the site's file changes."""

    ssh: str
    options: list[str]
    store: str


@dataclass(frozen=True)
class Attempt:
    """One submission. Where the scheduler starts the job again, the next one's number skips."""

    number: int
    folder: str | None  # on the site; None if the scheduler works in the run's own folder
    job_id: str | None  # None until the scheduler has answered
    resources: Resources | None = None  # None: the plan's
    disk_mib: int | None = None  # as asked for, or else as worked out
    inputs: dict[str, Blob] = field(default_factory=dict)  # with the checkpoint that it began at


@dataclass(frozen=True)
class UnitRecord:
    name: str
    image: str  # the manifest's digest
    content: str  # the config's digest, which no compressor affects
    attempts: list[Attempt]
    lock: int = 0  # its place among the receipt's locks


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
    inputs: dict[str, str]  # each one's sha256, by path
    units: list[UnitRecord]
    plan: Plan
    locks: list[Environment]
    project: str = "job"  # its name, and so the image's in a registry
