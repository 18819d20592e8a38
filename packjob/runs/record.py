"""What was submitted, and where. schema.py has the form in which run.json stores it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from packjob import plugins, records
from packjob.agent.checkout import Checkout
from packjob.client.protocol import ARCHIVE
from packjob.pins import Environment
from packjob.spec.plan import Plan
from packjob.spec.resources import MAX_REPEATS
from packjob.spec.tables.environments import Variant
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
    code: int = 0  # an index into the run's codes


@dataclass(frozen=True)
class Code:
    """The project as it was for one `submit` or `retry --new-code`."""

    snapshot: str
    git_commit: str | None
    git_dirty: bool | None
    checkout: Checkout | None
    environments: dict[str, Variant]
    code_hash: str = ""


@dataclass(frozen=True)
class Reused:
    """The unit of an earlier run whose result stands for a step's unit."""

    run: str
    unit: str


@dataclass(frozen=True)
class UnitRecord:
    """The image, the lock and the hash are those of the last attempt."""

    name: str
    image: str  # the manifest's digest
    content: str  # the config's digest, which no compressor affects
    attempts: list[Attempt]
    lock: int = 0  # an index into the run's locks
    hash: str = ""  # the plan's, with the image, the code and the inputs
    reused: Reused | None = None  # if so, it has no attempt and no hash

    @property
    def code(self) -> int:
        return self.attempts[-1].code if self.attempts else 0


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
    """The snapshot and the commit are the newest. code_versions.py gives those of each unit."""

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
    step_inputs: dict[str, dict[str, Blob]] = field(default_factory=dict)  # `inputs`, by step
    code_hash: str = ""  # of the snapshot's files, so that a table need not read them
    earlier_code: list[Code] = field(default_factory=list)  # oldest first

    @property
    def version(self) -> int:
        """The oldest format that holds this run, so that no packjob reads only a part of it."""
        return 2 if self.earlier_code or self.plan.steps else 1

    @property
    def code(self) -> Code:
        git = self.git_commit, self.git_dirty, self.checkout
        return Code(self.snapshot, *git, self.plan.environments, self.code_hash)

    @property
    def codes(self) -> list[Code]:
        return [*self.earlier_code, self.code]

    @property
    def reused_runs(self) -> list[str]:
        """The earlier runs that did its reused or skipped units."""
        reused = [unit.reused.run for unit in self.units if unit.reused]
        return [*reused, *(each.run for each in self.skipped)]

    @property
    def has_calls(self) -> bool:
        """Whether its jobs are the calls of a Python program."""
        return any(ARCHIVE in word for word in self.plan.units[0].command)

    @property
    def is_sweep(self) -> bool:
        """Whether each unit has a folder of its own."""
        return len(self.units) > 1 or bool(self.plan.steps)

    @property
    def all_inputs(self) -> list[dict[str, Blob]]:
        """Return the inputs of the run, of its steps and of its attempts."""
        of_attempts = (attempt.inputs for unit in self.units for attempt in unit.attempts)
        return [self.inputs, *self.step_inputs.values(), *of_attempts]

    def by_step(self) -> "list[RunRecord]":
        """Return a record for each step, as if it were the whole run, or else this one alone."""
        if not self.plan.steps:
            return [self]
        by_name = {unit.name: unit for unit in self.units}
        return [
            replace(
                self,
                plan=plan,
                units=[by_name[unit.name] for unit in plan.units],
                inputs=self.step_inputs[plan.step.name],
                step_inputs={},
            )
            for plan in self.plan.by_step()
            if plan.step
        ]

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
        if not all(bool(unit.attempts) != bool(unit.reused) for unit in self.units):
            yield "a unit has no attempt"
        attempts = [attempt for unit in self.units for attempt in unit.attempts]
        if any(not 0 <= attempt.batch < len(self.batches) for attempt in attempts):
            yield "an attempt has no batch"
        if any(not 0 <= attempt.code <= len(self.earlier_code) for attempt in attempts):
            yield "an attempt has no code"
        folders = [self.run, self.folder or ".", *names, *(batch.folder for batch in self.batches)]
        folders += [
            name for unit in self.units if unit.reused for name in vars(unit.reused).values()
        ]
        if not all(folders) or re.search(_NOT_IN_A_PATH, "".join(folders)):
            yield "a name cannot be that of a folder"
        units = [*self.plan.units, *(attempt.unit for attempt in attempts if attempt.unit)]
        if any(not 0 <= count < records.LARGEST for count in _counts(units, attempts)):
            yield "a count is out of range"
        if any(unit.repeat > MAX_REPEATS for unit in units):
            yield "a unit has too many repeats"
        if not _has_ordered_steps(self):
            yield "its steps do not fit its units, or each other"


def _has_ordered_steps(record: RunRecord) -> bool:
    known: set[str | None] = set()
    for plan in record.plan.steps:
        if not plan.step or plan.steps or not known.issuperset(plan.step.earlier):
            return False
        known.add(plan.step.name)
    of_units = {unit.step for unit in record.plan.units}
    return of_units == (known or {None}) and known <= record.step_inputs.keys()


def _counts(units: list[Unit], attempts: list[Attempt]) -> Iterator[int]:
    for attempt in attempts:
        yield from (attempt.number, attempt.position, attempt.disk_mib)
    for unit in units:
        yield from (unit.repeat, unit.resources.memory_mib, unit.resources.time_s or 0)
