"""Relate the status of each unit of a pipeline to that of the units which it waits for."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from packjob.backends.job_status import JobStatus, State
from packjob.runs.unit import UnitStatus
from packjob.spec.step_graph import Graph

_ENDINGS = {State.FAILED: "failed", State.CANCELLED: "was cancelled", State.LOST: "was lost"}


def applied(graph: Graph, reported: Mapping[str, UnitStatus]) -> dict[str, UnitStatus]:
    """Return the statuses with their blockers. A unit behind a failure is cancelled.

    Schedulers differ in what they report for such a unit, and none names the cause.
    """
    found = dict(reported)
    for step, links in graph.links.items():
        shared = (name for link in links if link.pairs is None for name in link.units)
        common = [*filter(None, [_worst(found[name] for name in shared)])]
        paired = [link.pairs for link in links if link.pairs]
        for name in graph.units[step] if links else ():
            blocker = _worst([*common, *(found[each[name]] for each in paired)])
            if blocker and found[name].state not in (State.DONE, State.RUNNING):
                found[name] = _blocked(found[name], blocker)
    return found


def _worst(earlier: Iterable[UnitStatus]) -> UnitStatus | None:
    """Return the first cause that keeps these units from being done, a final one if there is."""
    causes = (unit.blocker or unit for unit in earlier if unit.state != State.DONE)
    return min(causes, key=lambda it: (not it.state.is_final, it.state != State.HELD), default=None)


def _blocked(unit: UnitStatus, blocker: UnitStatus) -> UnitStatus:
    # A job that its scheduler has only failed to list may yet succeed.
    if blocker.has_surely_ended or (blocker.state.is_final and unit.state.is_final):
        detail = f"it was not started, because {blocker.name} {_ENDINGS[blocker.state]}"
        job = JobStatus(State.CANCELLED, detail, job_id=unit.job_status.job_id)
        cancelled = UnitStatus.of(unit.run_unit, unit.job_id, job, None, None)
        return replace(cancelled, blocker=blocker)
    if unit.state != State.QUEUED:
        return unit
    detail = f"it waits for the step {blocker.run_unit.planned.step}"
    return replace(unit, detail=detail, blocker=blocker)
