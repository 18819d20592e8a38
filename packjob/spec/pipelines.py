"""Plan a project that may have steps."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from packjob.agent.selection import is_wanted, is_within
from packjob.errors import InputError, suggestion
from packjob.spec import outputs, paths
from packjob.spec import plan as plans
from packjob.spec.flags import Flags
from packjob.spec.plan import Plan
from packjob.spec.planning import conflicts
from packjob.spec.project import FILE, Project
from packjob.spec.site import Site
from packjob.spec.step_graph import Graph


def make(
    project: Project,
    site: Site,
    flags: Flags,
    command: Sequence[str] = (),
    chosen: Sequence[str] = (),
) -> Plan:
    """Plan the `chosen` steps and all that they need, or else every step.

    With a `command`, the job is that command alone, with the keys at the top of the file.
    """
    if chosen and (command or not project.steps):
        cause = "a command replaces the steps" if project.steps else f"{FILE} has no `steps`"
        raise InputError(f"--step: {cause}. Leave the flag out.")
    if not any(job.sweep.is_random for job in project.jobs) and (
        flags.samples or any(job.file.samples for job in project.jobs)
    ):
        raise InputError(
            f"{'--samples' if flags.samples else project.document.place('samples')}: the sweep has "
            "no distribution to draw from. Add one like 'lr=log_uniform(1e-5,1e-2)' with --sweep, "
            "or {log_uniform: [1e-5, 1e-2]} under `sweep:`."
        )
    if command or not project.steps:
        return plans.make(project, site, flags, command)
    name = flags.name or project.name
    steps = [_step(project.steps[each], name, site, flags) for each in _needed(project, chosen)]
    _check(project, graph := Graph(plans.joined(name, steps)))
    # A variable that pairs a unit with an earlier step's is used, even if the command lacks it.
    paired = {step for step, links in graph.links.items() if any(it.pairs for it in links)}
    steps = [replace(it, unused=[]) if it.units[0].step in paired else it for it in steps]
    return plans.joined(name, steps)


def warnings(plan: Plan) -> Iterator[str]:
    """Name the inputs that an earlier step's `outputs` are unlikely to keep."""
    declared = {each.step.name: each.outputs for each in plan.steps if each.step}
    for step in filter(None, (each.step for each in plan.steps)):
        for name, path in filter(None, map(paths.step_input, step.inputs)):
            if not _may_be_kept(path, declared[name]):
                yield f"{step.name} takes {path}, which is not among the `outputs` of {name}."


def _may_be_kept(path: str, patterns: list[str] | None) -> bool:
    if path == "." or is_wanted(f"{path}/", compiled := outputs.compiled(patterns)):
        return True
    inner = (re.search(r"[*?[]", p) or is_within(p.strip("/"), [path]) for p in patterns or ())
    return is_wanted(path, compiled) or any(inner)


def _needed(project: Project, chosen: Sequence[str]) -> list[str]:
    for name in (name for name in chosen if name not in project.steps):
        raise InputError(f'--step: there is no step "{name}". {suggestion(name, project.steps)}')
    needed = set(chosen or project.steps)
    for name in filter(needed.__contains__, reversed(project.steps)):
        needed.update(project.steps[name].as_step.earlier)
    return [name for name in project.steps if name in needed]


def _step(project: Project, job_name: str, site: Site, flags: Flags) -> Plan:
    step, file = project.as_step, project.file
    if not (
        file.command or file.roles or all("command" in r.overrides for r in project.sweep.rows)
    ):
        raise InputError(f"{FILE}: the step {step.name} has nothing to run. Give it a `command:`.")
    plan = plans.make(project, site, flags.model_copy(update={"name": step.name}))
    prefix = f"{step.name}," if project.sweep.is_set else ""
    units = [replace(unit, name=prefix + unit.name, step=step.name) for unit in plan.units]
    return replace(plan, name=file.name or f"{job_name}-{step.name}", units=units, step=step)


def _check(project: Project, graph: Graph) -> None:
    for name, links in graph.links.items():
        place = project.steps[name].document.place
        own = (path for path in graph.plans[name].inputs if not paths.run_input(path))
        places = {path: paths.place(path) for path in own}
        for link in (link for link in links if link.paths):
            if any(unit.repeat > 1 for unit in graph.plans[link.step].units):
                raise InputError(
                    f"{place('inputs')}: each repeat of {link.step} has outputs of its own, so it "
                    "is unclear which are meant. Sweep a variable there, such as a seed."
                )
            if link.best and link.units == [link.step]:
                raise InputError(
                    f"{place('best')}: {link.step} has no sweep to choose from. Remove `best`."
                )
            for path in link.paths:
                written = f"{paths.STEP_PREFIX}{link.step}/{path}"
                places[written] = link.destination(link.units[0], path)
        conflicts.check_places(places, place("inputs"))
