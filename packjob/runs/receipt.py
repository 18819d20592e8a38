"""run.json: what was submitted, and where."""

from dataclasses import dataclass

from packjob.pins import Environment
from packjob.spec.plan import Plan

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
    number: int
    folder: str | None  # on the site; None if the scheduler works in the run's own folder
    job_id: str | None  # None until the scheduler has answered


@dataclass(frozen=True)
class UnitRecord:
    name: str
    image: str  # the manifest's digest
    content: str  # the config's digest, which no compressor affects
    attempts: list[Attempt]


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
