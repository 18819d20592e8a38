"""A run's units as `packjob results` reads them, with those that earlier runs did in its place."""

from collections import defaultdict
from pathlib import Path

from packjob import progress
from packjob.errors import PackjobError
from packjob.results.source import Source
from packjob.runs import fetching
from packjob.runs.member import UnitStatus
from packjob.runs.run import Run
from packjob.schedulers.scheduler import State
from packjob.spec.plan import Plan


def sources(path: Path) -> tuple[Plan, list[Source]]:
    run, found = Run(path), []
    earlier: dict[str, dict[str, str]] = defaultdict(dict)
    for skipped in run.receipt.skipped:
        earlier[skipped.run][skipped.name_there] = skipped.name
    for other, names in earlier.items():
        try:
            units = fetching.fetch_metrics(Run(path.with_name(other), list(names)))
            found += [_source(unit, names[unit.name]) for unit in units]
        except (PackjobError, FileNotFoundError) as error:
            progress.say(f"Run {other}, which did some of the units, cannot be read: {error}")
            found += [
                Source(name, other, State.LOST, None, {}, 1, path / name) for name in names.values()
            ]
    return run.receipt.plan, found + [
        _source(unit, unit.name) for unit in fetching.fetch_metrics(run)
    ]


def _source(unit: UnitStatus, name: str) -> Source:
    member, planned = unit.member, unit.member.planned
    where = (member.path, next(iter(planned.replicas), None))
    return Source(
        name, member.run.name, str(unit.state), unit.seconds, planned.vars, planned.repeat, *where
    )
