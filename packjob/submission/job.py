"""A unit with its lock and its image, ready to be submitted."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from packjob.pins import Environment
from packjob.runs.record import Code, Reused, Skipped
from packjob.spec.plan import Plan
from packjob.spec.step_graph import Graph
from packjob.spec.units import Unit
from packjob.store.cache import Blob
from packjob.store.oci import Image
from packjob.submission.bundle import JobBundle


@dataclass(slots=True)
class Job:
    unit: Unit
    locked: Environment
    image: Image
    attempt: int = 1
    inputs: dict[str, Blob] = field(default_factory=dict)  # the checkpoint at which it starts
    hash: str = ""  # set only in a step, or if a retry changes the code
    reused: Reused | None = None  # only in a step
    code: int = 0  # an index into the run's codes


class Placement(NamedTuple):
    """Where a unit's job is."""

    batch: str
    position: int
    is_submitted: bool = False  # by an earlier command


@dataclass(frozen=True)
class BuiltSteps:
    graph: Graph  # of the whole run
    bundles: Mapping[str, JobBundle]  # by step
    reused: Set[str]  # the names of the run's units that have no job
    placed: Mapping[str, Placement] = field(default_factory=dict)  # earlier jobs that go on
    reasons: Mapping[str, str] = field(default_factory=dict)  # why each job runs


@dataclass(frozen=True)
class Built:
    """The jobs of one submission, and what they share. There may be no jobs left to submit."""

    plan: Plan
    bundle: JobBundle
    jobs: list[Job]
    skipped: Sequence[Skipped] = ()
    # In a pipeline, `bundle` has the whole snapshot, and the plan has the reused units too.
    steps: BuiltSteps | None = None
    reused: Sequence[Job] = ()
    # The bundles of the jobs that have older code than `bundle`, by the index of that code.
    older: Mapping[int, JobBundle] = field(default_factory=dict)
    earlier_code: Sequence[Code] = ()  # what a rerun takes over from its original
    new_code: Code | None = None  # what a retry adds to its run

    @property
    def origins(self) -> dict[str, Reused]:
        """Return where each reused unit was run, by its name."""
        return {job.unit.name: job.reused for job in self.reused if job.reused}

    def by_step(self) -> "dict[str, Built]":
        """Return the jobs of each step that has some, with that step's plan and bundle."""
        assert self.steps is not None
        jobs = {job.unit.name: job for job in self.jobs}
        running = replace(self.plan, units=[job.unit for job in self.jobs])
        return {
            plan.step.name: Built(
                plan,
                self.steps.bundles[plan.step.name],
                [jobs[unit.name] for unit in plan.units],
                older=self.older,
            )
            for plan in running.by_step()
            if plan.step
        }
