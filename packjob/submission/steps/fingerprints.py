"""Hash all that the result of a step's unit depends on."""

import hashlib
import json
from collections.abc import Mapping
from typing import Any, NamedTuple

from packjob import records
from packjob.spec import paths
from packjob.spec.plan import Plan
from packjob.spec.step_graph import Link
from packjob.spec.units import Unit
from packjob.store.cache import Blob, Cache
from packjob.submission.bundle import JobBundle
from packjob.submission.job import Job
from packjob.submission.skip_done import matching

DIGITS = 32


class Result(NamedTuple):
    """Identifies a unit's outputs. A unit that is run again may write others."""

    run: str
    unit: str


class Fingerprints:
    """Hashes the units of one step. Nothing of the site counts, and no resource but the tasks."""

    def __init__(
        self,
        plan: Plan,
        bundle: JobBundle,
        links: list[Link],
        results: Mapping[str, Result],
        cache: Cache,
    ) -> None:
        """`results` has those of the earlier steps' units, by name."""
        self._plan, self._results = plan, results
        self._paired = [link for link in links if link.pairs]
        shared = [
            [
                link.best,
                link.pattern,
                [(link.destination(n, p), p, results[n]) for n in link.units for p in link.paths],
            ]
            for link in links
            if link.paths and not link.pairs
        ]
        code = matching.code_hash(bundle.code, cache)
        self._common = records.fingerprint([code, settings(plan), inputs(bundle.inputs), shared])

    def of(self, job: Job, run: str) -> str:
        name = job.unit.name
        paired = [(link.paths, self._results[link.sources(name)[0]]) for link in self._paired]
        own = [job.image.config.sha256, launch(job.unit, self._plan, run), inputs(job.inputs)]
        text = json.dumps([self._common, own, paired])
        return hashlib.sha256(text.encode()).hexdigest()[:DIGITS]


def launch(unit: Unit, plan: Plan, run: str) -> str:
    """Describe a unit's command and variables, without the name of its run."""
    own = {*unit.own.env, *(name for table in _site_tables(plan, "env") for name in table)}
    env = {name: value for name, value in unit.env.items() if name in own}
    roles = [(r.name, r.replicas, r.is_main, r.command, r.env) for r in unit.roles]
    swept = {name: unit.vars.get(name) for name in plan.swept}
    tasks = (unit.resources.nodes, unit.resources.tasks_per_node, unit.repeat)
    return json.dumps([unit.command, env, roles, swept, tasks], sort_keys=True).replace(run, "RUN")


def settings(plan: Plan) -> dict[str, object]:
    """Return the other keys that decide what a step reads and keeps."""
    return {
        "outputs": plan.outputs,
        "checkpoint": plan.checkpoint,
        "mounts": [list(map(str, plan.own_mounts)), _site_tables(plan, "mounts")],
        "inputs": plan.urls,
    }


def inputs(archives: Mapping[str, Blob]) -> dict[str, str]:
    return {paths.place(path): archives[path].sha256 for path in sorted(archives, key=paths.place)}


def _site_tables(plan: Plan, key: str) -> list[Any]:
    """Return what the project sets for each site under a key."""
    return [table[key] for table in plan.sites.values() if table and table.get(key)]
