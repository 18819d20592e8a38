"""Choose the units with which a pipeline goes on after a failure."""

from collections.abc import Collection, Mapping

from packjob.backends.job_status import State
from packjob.runs.run import Run
from packjob.runs.unit import UnitStatus
from packjob.spec.step_graph import Graph
from packjob.submission.bundle import JobBundle
from packjob.submission.job import BuiltSteps, Placement


def with_dependencies(
    graph: Graph, statuses: list[UnitStatus], chosen: Collection[str]
) -> set[str]:
    """Add the failures that some units are behind, and the units that can follow them then."""
    ended = {unit.name for unit in statuses if unit.state.is_final and unit.state != State.DONE}
    found = {*chosen} | (graph.with_earlier(chosen) & ended)
    may_move = {unit.name for unit in statuses if unit.state not in (State.DONE, State.RUNNING)}
    not_retried = ended - found
    for step in graph.links:
        later = graph.waiting_for(step, found) & may_move
        found |= later - graph.waiting_for(step, not_retried)
        not_retried -= found
    return found


def steps_of(run: Run, graph: Graph, bundles: Mapping[str, JobBundle]) -> BuiltSteps:
    """Describe the whole run, once the jobs that are to be replaced have ended."""
    statuses = run.select([]).status()
    placed = {
        unit.name: Placement(run.record.batches[at.batch].folder, at.position, is_submitted=True)
        for unit in statuses
        if not unit.state.is_final
        for at in [unit.run_unit.attempt]
    }
    reused = {unit.name for unit in run.record.units if unit.reused}
    return BuiltSteps(graph, bundles, reused, placed)
