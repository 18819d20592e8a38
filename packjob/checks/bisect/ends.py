"""The two runs that a bisection starts from, each reduced to one unit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from packjob.checks.diff import Change
from packjob.errors import InputError
from packjob.pins import Environment
from packjob.runs.record import RunRecord
from packjob.runs.run import Run
from packjob.spec import plan as plans
from packjob.spec.plan import Plan
from packjob.spec.site import Site
from packjob.spec.units import Unit
from packjob.store.cache import Blob, Cache
from packjob.submission.bundle import merge_inputs
from packjob.submission.restore.original import Original, renamed

# Changes that a mixture takes together or not at all. Most differences are one change.
Difference = tuple[Change, ...]

# These stand for `{{run}}` and `{{commit}}`, which differ between any two runs.
RUN, COMMIT = "@packjob-run@", "@packjob-commit@"


class UnresolvedError(Exception):
    """The parts of a mixture do not fit together."""


@dataclass(frozen=True)
class End:
    run: Run  # with only this unit
    original: Original
    plan: Plan  # with the placeholders

    @classmethod
    def of(cls, run: Run, units: Sequence[str], cache: Cache) -> Self:
        name = run.path.name
        if run.record.plan.steps:
            raise InputError(
                f"run {name} is a pipeline, and bisect compares single jobs. Submit the step's "
                "command as a job of its own at each end, with `run:RUN/PATH` for its inputs."
            )
        if len((run := run.select(units) if run.is_sweep else run).units) > 1:
            raise InputError(
                f"run {name} has {len(run.units)} units, and bisect compares one. Choose it as in "
                f"--unit {run.units[0].name}."
            )
        (original,) = Original.of_run(run.path, cache, [run.units[0].name]).by_code().values()
        plan, commit = renamed(original.record.plan, name, RUN), original.record.git_commit
        return cls(run, original, renamed(plan, commit, COMMIT) if commit else plan)

    def on(self, site: Site) -> Self:
        return replace(self, plan=plans.for_site(self.plan, site))

    @property
    def record(self) -> RunRecord:
        return self.original.record

    @property
    def unit(self) -> Unit:
        return self.plan.units[0]

    @property
    def locked(self) -> Environment:
        return self.record.locks[self.record.units[0].lock]

    @property
    def inputs(self) -> dict[str, Blob]:
        """Return the inputs, with the checkpoint at which the unit started."""
        return merge_inputs(self.record.inputs, self.record.units[0].attempts[0].inputs)
