"""A run's units as `packjob results` reads them, with those that earlier runs did in its place."""

from pathlib import Path

from packjob.backends.job_status import State
from packjob.runs.fetch import fetcher
from packjob.runs.results.source import Source
from packjob.runs.run import Run
from packjob.runs.unit import UnitStatus
from packjob.spec.plan import Plan


def sources(path: Path) -> tuple[Plan, list[Source]]:
    latest = Run(path)
    found = {
        names[unit.name]: _source(unit, names[unit.name], run.is_in_place)
        for run, names in latest.with_skipped()
        for unit in fetcher.fetch_metrics(run)
    }
    gone = [each for each in latest.record.skipped if each.name not in found]
    lost = [Source(each.name, each.run, State.LOST, None, {}, 1, path / each.name) for each in gone]
    return latest.record.plan, [*lost, *found.values()]


def _source(unit: UnitStatus, name: str, is_in_place: bool) -> Source:
    member, planned = unit.run_unit, unit.run_unit.planned
    is_at_work = is_in_place and planned.repeat > 1 and not unit.state.is_final
    return Source(
        unit=name,
        run=member.run.name,
        state=str(unit.state),
        seconds=unit.seconds,
        vars=planned.vars,
        repeats=planned.repeat,
        folder=member.run / member.layout.staged_results if is_at_work else member.path,
        replicas=planned.replicas,
    )
