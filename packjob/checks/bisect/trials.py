"""Run mixtures as jobs. Their runs are all that a bisection keeps, so it can go on at any time."""

from collections.abc import Sequence, Set
from dataclasses import dataclass, field
from pathlib import Path

from packjob import progress
from packjob.backends.job_status import State
from packjob.checks.bisect.ends import Difference, UnresolvedError
from packjob.checks.bisect.mixtures import Mixer, Mixture
from packjob.checks.bisect.outcomes import Criterion, Outcome
from packjob.runs import folder
from packjob.runs.labels import Labels
from packjob.runs.run import Run
from packjob.store.cache import Cache
from packjob.submission import pipeline
from packjob.submission.pipeline import SubmitRequest
from packjob.submission.recording import NewRun
from packjob.submission.rerun.destination import Destination

UNRESOLVED = "unresolved"


@dataclass(frozen=True)
class Trial:
    outcome: Outcome
    run: str | None  # None if the mixture does not resolve
    is_resumed: bool = False  # its job was submitted by an earlier command


@dataclass
class Trials:
    mixer: Mixer
    criterion: Criterion
    home: Path  # stands in for the project, so that the project's own runs stay as they are
    project_name: str
    destination: Destination
    cache: Cache
    _by_key: dict[str, Trial] = field(default_factory=dict)

    def run(self, mixtures: Sequence[Set[Difference]], is_fresh: bool = False) -> list[Trial]:
        """Submit the mixtures that have no job yet, or with `is_fresh` all, and wait for them."""
        started: dict[str, tuple[Run, bool]] = {}
        keys: list[str | Trial] = []
        for applied in mixtures:
            try:
                key = (mixture := self.mixer.mixture(applied)).key
                if key not in started and (is_fresh or key not in self._by_key):
                    earlier = None if is_fresh else self._earlier(key)
                    started[key] = earlier or self._submit(mixture), bool(earlier)
                keys.append(key)
            except UnresolvedError as error:
                keys.append(Trial(Outcome(UNRESOLVED, str(error)), None))
        for key, (run, is_resumed) in started.items():
            self._by_key[key] = Trial(self._outcome(run), run.path.name, is_resumed)
        return [self._by_key[key] if isinstance(key, str) else key for key in keys]

    def _earlier(self, key: str) -> Run | None:
        """Return the mixture's newest run on this site, unless that ended with no verdict."""
        site = self.destination.site
        for path in reversed(folder.every(self.home)):
            if key in Labels.read(path).tags and (run := Run(path)).record.site == site.name:
                return None if run.status()[0].state in (State.CANCELLED, State.LOST) else run
        return None

    def _submit(self, mixture: Mixture) -> Run:
        where, name = self.destination, folder.new_name()
        labels = Labels(tags=["bisect", mixture.key])
        new = NewRun(self.home, self.project_name, name, labels=labels)
        plan = mixture.plan_of(name, where.site)
        request = SubmitRequest(plan, where.site, mixture, new, where.scheduler, where.runtime)
        with progress.reporting(None), pipeline.prepare(request, self.cache) as submission:
            return pipeline.submit(request, submission)

    def _outcome(self, run: Run) -> Outcome:
        with progress.waiting(f"waiting for run {run.path.name}", every_s=300):
            (unit,) = run.follow(lambda unit: unit.needs_the_user)
        with progress.reporting(None):
            outcome = self.criterion.outcome(run, unit)
        if unit.state == State.HELD:
            run.cancel()
        return outcome
