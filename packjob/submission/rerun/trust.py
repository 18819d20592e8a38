"""Withhold what an export asks for beyond its sandbox, unless the user passes --trust."""

import re
from dataclasses import replace

from packjob import progress, records
from packjob.backends.base import Backend
from packjob.errors import InputError
from packjob.spec.backend_config import configs
from packjob.spec.plan import Plan
from packjob.spec.units import Unit
from packjob.text import without_controls


def apply(plan: Plan, is_trusted: bool) -> Plan:
    """Return the plan that may run, and list what it asked for. The site is not applied yet."""
    plan = plan.changed(lambda it: replace(it, sites={}))  # a site of the same name is another's
    if not (asked := dict.fromkeys(line for step in plan.by_step() for line in _privileges(step))):
        return plan if is_trusted else plan.changed(_restricted)
    listing = "".join(f"\n  {without_controls(line)}" for line in asked)
    if is_trusted:
        progress.say(f"Trusting the export with:{listing}")
        return plan
    progress.say(
        f"The export also asks for these, and runs without them unless you pass --trust:{listing}"
    )
    return plan.changed(_restricted)


def check_steps(plan: Plan, backend: Backend, is_trusted: bool) -> None:
    """Where steps are started from a container, that container has the export's image."""
    if plan.steps and backend.capabilities.manages_containers and not is_trusted:
        raise InputError(
            "the export has steps, and here the pod that starts them may list, change and delete "
            "the namespace's Jobs. It runs the export's image. Pass --trust, or use another site."
        )


def without_restrictions(plan: Plan) -> Plan:
    """Take out the scheduler tables that `apply` has put in, which are no setting of the user's."""
    added = _untrusted_tables()

    def own(unit: Unit) -> Unit:
        tables = {name: it for name, it in unit.own.tables.items() if it != added.get(name)}
        return replace(unit, own=replace(unit.own, tables=tables))

    return replace(plan, units=list(map(own, plan.units)))


def _restricted(plan: Plan) -> Plan:
    return replace(
        plan,
        units=[
            replace(unit, own=replace(unit.own, tables=_untrusted_tables())) for unit in plan.units
        ],
        inputs=[path for path in plan.inputs if path not in _private_urls(plan)],
        secrets=[],
        own_mounts=[],
        own_account=None,
    )


def _untrusted_tables() -> dict[str, object]:
    return {name: each.untrusted_table for name, each in configs().items() if each.untrusted_table}


def report_access(plan: Plan, backend: Backend) -> None:
    """List what the user's site gives every job, and so also this one."""
    given = [f"the mount {mount}" for mount in plan.mounts if mount not in plan.own_mounts]
    given += [f"your variable {name}" for name in plan.pass_env]
    if from_site := plan.units[0].env.keys() - {*plan.units[0].own.env}:
        given.append(f"the site's {progress.counted(len(from_site), 'variable')}")
    *others, last = backend.job_access(plan)
    given += others
    progress.say(f"Like any job here, it gets {', '.join([*given, 'the network'])} and {last}.")


def _privileges(plan: Plan) -> list[str]:
    tables = (
        f"the {name} settings {records.dumps(table, is_large=True).strip()}"
        for unit in plan.units
        for name, table in unit.own.tables.items()
        if table != _untrusted_tables().get(name)
    )
    return [
        *(f"the mount {mount}" for mount in plan.own_mounts),
        *(f"your variable {name}, as a secret" for name in plan.secrets),
        *(f"{url}, fetched in your name" for url in _private_urls(plan)),
        *([f"the account {plan.own_account}"] if plan.own_account else []),
        *dict.fromkeys(tables),
    ]


def _private_urls(plan: Plan) -> list[str]:
    """A scheduler reads a file: address as the user, and others with the user's tokens."""
    return [url for url in plan.urls if not re.match(r"https?://", url)]
