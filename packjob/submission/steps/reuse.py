"""Decide which units of a pipeline run, and which take the result of an earlier run."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from packjob.runs.record import Reused
from packjob.spec.plan import Plan
from packjob.spec.step_graph import Graph, Link
from packjob.store.cache import Cache
from packjob.submission.bundle import JobBundle
from packjob.submission.job import Built, BuiltSteps, Job
from packjob.submission.skip_done.staleness import data_mounts
from packjob.submission.steps import reasons
from packjob.submission.steps.earlier_runs import EarlierRuns
from packjob.submission.steps.fingerprints import Fingerprints, Result


@dataclass(frozen=True)
class Reuse:
    project: Path
    run: str  # the name of the new one
    cache: Cache
    refusal: str | None = None  # why nothing is reused

    def applied(self, built: Built, bundles: Mapping[str, JobBundle]) -> Built:
        """Return the submission with its steps, and with only the jobs that have to run."""
        graph, earlier = Graph(built.plan), EarlierRuns(self.project)
        jobs, results = {job.unit.name: job for job in built.jobs}, dict[str, Result]()
        why: dict[str, str] = {}
        for step, plan in graph.plans.items():
            own, links = [jobs[name] for name in graph.units[step]], graph.links[step]
            hasher = Fingerprints(plan, bundles[step], links, results, self.cache)
            for job in own:
                job.hash = hasher.of(job, self.run)
            refusal = self.refusal or _refusal(plan)
            found = {} if refusal else earlier.done({job.unit.name: job.hash for job in own})
            for job in own:
                name = job.unit.name
                results[name] = found.get(name) or Result(self.run, name)
                job.reused = Reused(*found[name]) if name in found else None
            running = [job for job in own if not job.reused]
            if refusal:
                why |= {job.unit.name: refusal for job in running}
            elif running:
                why |= self._reasons(running, plan, bundles[step], links, earlier, results)
        reused = [job for job in built.jobs if job.reused]
        steps = BuiltSteps(graph, bundles, {job.unit.name for job in reused}, reasons=why)
        running = [job for job in built.jobs if not job.reused]
        return replace(built, jobs=running, reused=reused, steps=steps)

    def _reasons(
        self,
        jobs: list[Job],
        plan: Plan,
        bundle: JobBundle,
        links: list[Link],
        earlier: EarlierRuns,
        results: Mapping[str, Result],
    ) -> dict[str, str]:
        last = earlier.latest_with(jobs[0].unit.step or "")
        comparison = last and reasons.Comparison(last, plan, bundle, self.run, self.cache)
        taken = [link for link in links if link.paths]

        def is_new(sources: Iterable[str]) -> bool:
            return any(results[name].run == self.run for name in sources)

        common = [link.step for link in taken if not link.pairs and is_new(link.units)]

        def reason(job: Job) -> str:
            own = comparison.reason(job) if comparison else reasons.NEW
            if found := earlier.reasons.get(job.hash) or own:
                return found
            name = job.unit.name
            paired = [link.step for link in taken if link.pairs and is_new(link.sources(name))]
            if steps := common + paired:
                return f"new files from {' and '.join(steps)}"
            return "not run on these files before" if taken else "no run has its result"

        return {job.unit.name: reason(job) for job in jobs}


def _refusal(plan: Plan) -> str | None:
    """Return why a step is never reused, if so."""
    assert plan.step is not None
    if plan.step.reuse is not None:
        return None if plan.step.reuse else "it has `reuse: false`"
    unhashed = [*(f"the mount {m.source}" for m in data_mounts(plan)), *plan.urls]
    return f"{unhashed[0]} may have changed; `reuse: true` ignores that" if unhashed else None
