"""Write task.json, which tells the agent what to run, and a sweep's list of units."""

from dataclasses import replace

from packjob import records
from packjob.agent import task
from packjob.agent.protocol import TASK, UNIT_VARIABLE, VARIANTS
from packjob.agent.task import HubRepository, Task, Terminal
from packjob.backends.base import Capabilities
from packjob.backends.job_template import JobTemplate
from packjob.spec import hub_paths, outputs, paths
from packjob.spec.units import Role, Unit
from packjob.submission.bundle import JobBundle
from packjob.submission.parts import Part
from packjob.submission.steps.needs import StepNeeds


def files(
    part: Part, capabilities: Capabilities, terminal: Terminal | None, needs: StepNeeds | None
) -> dict[str, str]:
    template, units = part.template, [job.unit for job in part.jobs]
    common = {
        k: v for k, v in template.unit.env.items() if all(unit.env.get(k) == v for unit in units)
    }
    task = replace(_task(template, common, part.bundle, capabilities), terminal=terminal)
    if needs:
        inputs = [*task.inputs, *needs.destinations]
        task = replace(task, receives=template.receives, scores=needs.scores, inputs=inputs)
    if not template.part:
        return {TASK: records.dumps(task)}
    lines = (
        f"{unit.name}\t{records.dumps(_variant(unit, common), is_large=True)}" for unit in units
    )
    return {TASK: records.dumps(task), VARIANTS: "".join(lines)}


def _task(
    template: JobTemplate, env: dict[str, str], bundle: JobBundle, capabilities: Capabilities
) -> Task:
    plan, unit, has_node_scratch = template.plan, template.unit, not capabilities.shares_folder
    identity = {
        "PACKJOB_RUN": template.run,
        UNIT_VARIABLE: unit.name,
        "PACKJOB_GIT_COMMIT": bundle.git_commit or "",
        **({"PACKJOB_STEP": unit.step} if unit.step else {}),
    }
    cpus = None if unit.has_all_cpus and capabilities.has_exclusive else unit.resources.cpus
    return Task(
        unit=unit.name,
        attempt=template.attempt,
        command=unit.command,
        env=identity | env,
        archives=bundle.archives,
        outputs=outputs.compiled(plan.outputs),
        mounts=[mount.target for mount in plan.mounts],
        memory_mib=unit.resources.memory_mib,
        time_s=unit.resources.time_s,
        grace_s=plan.grace_s,
        cpus=cpus,
        gpus=unit.resources.gpus,
        gpu_fit=unit.gpu_fit,
        repeats=unit.repeat,
        nodes=unit.resources.nodes,
        tasks=unit.tasks,
        checkpoint=plan.checkpoint,
        retries=plan.retries,
        has_node_scratch=has_node_scratch,
        has_secrets=bool(plan.secrets),
        downloads=list(map(paths.place, plan.urls)),
        has_variants=bool(template.part),
        roles=[_role(role, unit) for role in unit.roles],
        deadline_s=plan.deadline_s,
        has_nodes=capabilities.has_nodes,
        has_separate_jobs=has_node_scratch and bool(unit.roles),
        checkout=bundle.checkout,
        cpu_level=template.cpu_level,
        inputs=list(map(paths.place, [*bundle.inputs, *plan.urls])),
        hub=_hub_repositories(plan.pinned, bundle),
    )


def _hub_repositories(written: list[str], bundle: JobBundle) -> list[HubRepository]:
    """The default revision means the pinned commit too, so that the job's code need not change."""
    exact = filter(None, map(hub_paths.of, bundle.inputs))
    commits = {(each.kind, each.repository): each.revision for each in exact}
    revisions = {key: {hub_paths.DEFAULT_REVISION} for key in commits}
    for each in filter(None, map(hub_paths.of, written)):
        revisions.get((each.kind, each.repository), set()).add(each.revision)
    return [HubRepository(*key, commit, sorted(revisions[key])) for key, commit in commits.items()]


def _variant(unit: Unit, common: dict[str, str]) -> dict[str, object]:
    env = {UNIT_VARIABLE: unit.short_name} | {k: v for k, v in unit.env.items() if k not in common}
    roles = {"roles": [_role(role, unit) for role in unit.roles]} if unit.roles else {}
    return {"unit": unit.name, "command": unit.command, "env": env, **roles}


def _role(role: Role, unit: Unit) -> task.Role:
    asked = role.resources
    env = {}
    if not asked.gpus and any(other.resources.gpus for other in unit.roles):
        env["CUDA_VISIBLE_DEVICES"] = ""  # if it is unset, the role sees all of the node's GPUs
    return task.Role(
        role.name,
        role.replicas,
        role.is_main,
        role.command,
        env | role.env,
        asked.memory_mib,
        asked.gpus,
        role.gpu_fit,
        None if asked.cpus == unit.resources.cpus else asked.cpus,
    )
