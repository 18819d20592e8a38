"""What the agent is told of a job."""

from collections.abc import Sequence
from dataclasses import replace

from packjob import records
from packjob.agent import task
from packjob.agent.protocol import TASK, UNIT_VARIABLE, VARIANTS
from packjob.agent.task import Task, Terminal
from packjob.backends.base import Backend
from packjob.backends.job_template import JobTemplate
from packjob.spec import outputs, paths
from packjob.spec.units import Role, Unit
from packjob.submit.bundle import JobBundle

_THREAD_POOLS = (
    *("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMEXPR_NUM_THREADS"),
    *("NUMBA_NUM_THREADS", "RAYON_NUM_THREADS", "POLARS_MAX_THREADS", "TF_NUM_INTRAOP_THREADS"),
    *("LOKY_MAX_CPU_COUNT", "PYTHON_CPU_COUNT"),
)


def files(
    job: JobTemplate,
    units: Sequence[Unit],
    cargo: JobBundle,
    backend: Backend,
    terminal: Terminal | None,
) -> dict[str, str]:
    common = {k: v for k, v in job.unit.env.items() if all(unit.env.get(k) == v for unit in units)}
    task = replace(_task(job, common, cargo, backend), terminal=terminal)
    if not job.part:
        return {TASK: records.dumps(task)}
    lines = (
        f"{unit.name}\t{records.dumps(_variant(unit, common), is_large=True)}" for unit in units
    )
    return {TASK: records.dumps(task), VARIANTS: "".join(lines)}


def _task(job: JobTemplate, env: dict[str, str], cargo: JobBundle, backend: Backend) -> Task:
    plan, unit, is_apart = job.plan, job.unit, not backend.capabilities.shares_folder
    identity = {
        "PACKJOB_RUN": job.run,
        UNIT_VARIABLE: unit.name,
        "PACKJOB_GIT_COMMIT": cargo.git_commit or "",
    }
    return Task(
        unit=unit.name,
        attempt=job.attempt,
        command=unit.command,
        env=dict.fromkeys(_THREAD_POOLS, str(unit.resources.cpus)) | identity | env,
        archives=cargo.unpacked,
        outputs=outputs.compiled(plan.outputs),
        mounts=[mount.target for mount in plan.mounts],
        memory_mib=unit.resources.memory_mib,
        time_s=unit.resources.time_s,
        grace_s=plan.grace_s,
        gpus=unit.resources.gpus,
        gpu_fit=unit.gpu_fit,
        repeats=unit.repeat,
        nodes=unit.resources.nodes,
        tasks=unit.tasks,
        checkpoint=plan.checkpoint,
        retries=plan.retries,
        has_node_scratch=is_apart,
        has_secrets=bool(plan.secrets),
        downloads=list(map(paths.place, plan.urls)),
        has_variants=bool(job.part),
        roles=[_role(role, unit) for role in unit.roles],
        deadline_s=plan.deadline_s,
        has_nodes=backend.capabilities.has_nodes,
        has_separate_jobs=is_apart and bool(unit.roles),
    )


def _variant(unit: Unit, common: dict[str, str]) -> dict[str, object]:
    env = {UNIT_VARIABLE: unit.name} | {k: v for k, v in unit.env.items() if k not in common}
    roles = {"roles": [_role(role, unit) for role in unit.roles]} if unit.roles else {}
    return {"unit": unit.name, "command": unit.command, "env": env, **roles}


def _role(role: Role, unit: Unit) -> task.Role:
    asked = role.resources
    pools = _THREAD_POOLS if asked.cpus != unit.resources.cpus else ()
    env = {name: str(asked.cpus) for name in pools if name not in unit.env}
    if not asked.gpus and any(other.resources.gpus for other in unit.roles):
        env["CUDA_VISIBLE_DEVICES"] = ""  # Slurm sets none for it, which shows all of the node's
    return task.Role(
        role.name,
        role.replicas,
        role.is_main,
        role.command,
        env | role.env,
        asked.memory_mib,
        asked.gpus,
        role.gpu_fit,
    )
