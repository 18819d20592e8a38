"""Compare a run's packjob.yaml with today's. A retry takes only the changes of `environment`."""

import functools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

from packjob import progress
from packjob.errors import InputError
from packjob.mappings import differing
from packjob.runs import code_versions
from packjob.spec.plan import Plan
from packjob.spec.project import FILE, Project
from packjob.spec.sweeps.sweep import Row
from packjob.spec.tables.environments import EnvironmentTemplate, Variant
from packjob.spec.units import Unit


def report_changes(first: Project, today: Project, run: str) -> None:
    """Name the keys that have changed since the run was submitted, and that it does not take."""
    if keys := differing(dict(_keys(each.document.data)) for each in (first, today)):
        progress.say(
            f"Warning: {FILE} has changed in {', '.join(f'`{key}`' for key in keys)}. The retry "
            f"keeps what run {run} had there. To use that change, start a new run with "
            "`packjob submit`."
        )


def with_todays_environments(plan: Plan, then: Project, today: Project) -> Plan:
    """`then` is the project from which the plan's environments were read."""
    for step in (it.step.name for it in plan.steps if it.step and it.step.name not in today.steps):
        raise InputError(
            f"{FILE} no longer has the step {step}. Put it back, or use `packjob submit`."
        )
    if _tables(then) == _tables(today):
        return plan
    before, after = _variants(then), _variants(today)
    variants, units = {}, []
    for unit in plan.units:
        old, new = before(unit), after(unit)
        recorded = plan.environments[unit.environment]
        if (old.name, old.keys) == (new.name, new.keys):
            units.append(unit)
            continue
        from_python = {k: v for k, v in recorded.keys.items() if old.keys.get(k) != v}
        variants[new.name] = replace(new, keys=new.keys | from_python)
        units.append(replace(unit, environment=new.name))
    return code_versions.with_environments(replace(plan, units=units), variants)


def _keys(table: object, within: str = "") -> Iterator[tuple[str, str]]:
    for key, value in table.items() if isinstance(table, dict) else ():
        if key == "steps" and isinstance(value, dict) and not within:
            for step, own in value.items():
                yield from _keys(own, f"steps.{step}.")
        elif key != "environment":
            yield f"{within}{key}", repr(value)


def _tables(project: Project) -> Mapping[str, str]:
    """Return each `environment` table as it is written, by its step and its row of the sweep."""
    return {
        f"{job.step and job.step.name} {row.index}": repr(table)
        for job in project.jobs
        for row in job.sweep.rows
        if (table := row.applied_to(job.document).at("environment"))
    }


def _variants(project: Project) -> Callable[[Unit], Variant]:
    def job_of(step: str | None) -> Project:
        return project.steps.get(step or "", project)

    @functools.cache
    def template(step: str | None, row: int | None) -> EnvironmentTemplate:
        job = job_of(step)
        own = None if row is None else job.sweep.rows[row]
        return EnvironmentTemplate(job.document, job.namespace, own)

    def variant(unit: Unit) -> Variant:
        row = _row(job_of(unit.step), unit)
        is_own = row is not None and "environment" in row.overrides
        return template(unit.step, row.index if row and is_own else None).variant(unit.vars)

    return variant


def _row(job: Project, unit: Unit) -> Row | None:
    """Find a unit's row by its values, if that matters. The rows may be in another order now."""
    if not any("environment" in row.overrides for row in job.sweep.rows):
        return None
    rows = {
        row.index: row
        for row, point in job.sweep.points(job.namespace)
        if all(unit.vars.get(k) == v for k, v in point.items() if isinstance(v, str))
    }
    if len({repr(row.overrides.get("environment")) for row in rows.values()}) != 1:
        raise InputError(
            f"{job.sweep.place}: an environment has changed, and it is not clear which row is that "
            f"of the unit {unit.name}. Start a new run with `packjob submit --skip-done`."
        )
    return next(iter(rows.values()))
