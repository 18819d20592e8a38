"""Write a job's batch script."""

import math
import shlex
from collections.abc import Container

from packjob.agent.protocol import STDERR, STDOUT
from packjob.backends import comments
from packjob.backends.batch import arrays, gpus, scripts
from packjob.backends.job_template import JobTemplate
from packjob.backends.slurm.config import Options, SiteTable
from packjob.backends.slurm.render import quoting, stages
from packjob.spec.site import SiteFile
from packjob.spec.tables.gpus import GpuType
from packjob.spec.templating import templates
from packjob.spec.units import Unit

NAME = "job.sbatch"
LOGS = "slurm"  # in a sweep, the folder for Slurm's own messages about each job

Directives = dict[str, object]


def render(job: JobTemplate, site: SiteFile) -> str:
    omitted = site.table(SiteTable).omit
    chain, sbatch = stages.chain(job), job.unit.options_of(Options).stage("sbatch")
    text = [
        "#!/bin/sh",
        comments.heading(job),
        comments.comment(f"Stages: {shlex.join([*sbatch.wrap, 'sbatch'])}, {', '.join(chain)}"),
    ]
    options = scripts.split_options(sbatch.options)
    components = stages.components(job.unit) or [(job.unit, 0)]
    for number, (unit, replicas) in enumerate(components):
        text += ["", "#SBATCH hetjob"] if number else []
        needs = _resources(unit, replicas, omitted) | _gpus(unit, site.gpu_types, omitted)
        for title, words in (
            ("The resources that the job requests.", _flags(needs, omitted)),
            ("The job's name and accounting.", _flags(_identity(job), omitted)),
            (
                "Requeueing, logs, and the few variables that packjob gives sbatch.",
                _flags(_behaviour(job), omitted),
            ),
            (
                "One job runs for each line of units.tsv.",
                _flags(_sweep(job, is_array=len(components) == 1), omitted),
            ),
            (
                "Options from the site and the project, which override those above.",
                scripts.filled(options, unit.resources, "slurm.stages.sbatch.options"),
            ),
        ):
            lines = [f"#SBATCH {' '.join(map(quoting.word, line))}" for line in words]
            text += ["", comments.comment(title), *lines] if lines else []

    if job.part:
        text += scripts.enter_unit_folder(job, "${1:-0} + ${SLURM_ARRAY_TASK_ID-0} + 1")
    if "srun" in chain:
        text += [
            "",
            "# This shell catches the signals, because srun would kill the tasks on receiving one.",
        ]
        text += ["trap : HUP INT QUIT TERM USR1 USR2"]
    calls = " \\\n    ".join(shlex.join(line) for lines in chain.values() for line in lines)
    text += [
        "",
        "# Each stage calls the next. The command itself is in task.json.",
    ]
    return "\n".join([*text, calls if "srun" in chain else f"exec {calls}", ""])


def indexes(count: int, at_once: int | None) -> str:
    """Return the value of --array."""
    return f"0-{count - 1}{arrays.throttle(count, at_once)}"


def _flags(options: Directives, omitted: Container[str]) -> list[list[str]]:
    return [
        [f"--{name}" if value is True else f"--{name}={value}"]
        for name, value in options.items()
        if value and name not in omitted
    ]


def _resources(unit: Unit, replicas: int, omitted: Container[str]) -> Directives:
    """Return the resource request. Replicas may run on any node, so they request per task."""
    asked = unit.resources
    ranks = {"nodes": asked.nodes, "ntasks-per-node": asked.tasks_per_node}
    memory: Directives = {"mem": f"{asked.memory_mib}M"}
    if replicas or ("mem" in omitted and not unit.has_all_cpus):
        memory = {
            "mem-per-cpu": f"{math.ceil(asked.memory_mib / asked.cpus / asked.tasks_per_node)}M"
        }
    return {
        **({"ntasks": replicas} if replicas else ranks),
        "cpus-per-task": not unit.has_all_cpus and asked.cpus,
        **memory,
        "tmp": asked.disk_mib and f"{asked.disk_mib}M",
        "time": asked.time_s and _time_limit(math.ceil(asked.time_s / 60)),
        "exclusive": asked.exclusive,
        "partition": asked.queue,
        "reservation": unit.options_of(Options).reservation,
    }


def _time_limit(minutes: int) -> str:
    days, hours = divmod(minutes // 60, 24)
    return f"{days}-{hours:02}:{minutes % 60:02}:00".removeprefix("0-")


def _gpus(unit: Unit, table: dict[str, GpuType], omitted: Container[str]) -> Directives:
    """Return the GPU request. --gres takes one type, so several types need a feature each."""
    asked = unit.resources
    constraint = _filled(unit.options_of(Options).constraint, unit, "constraint")
    gpu_type, features = gpus.choose(unit, table)
    if any_feature := "|".join(features):
        constraint = f"({constraint})&({any_feature})" if constraint else any_feature
    count = ":".join(filter(None, [gpu_type, str(asked.gpus)]))
    on_node = ("gpus-per-node", count) if "gres" in omitted else ("gres", f"gpu:{count}")
    name, value = ("gpus-per-task", count) if unit.roles else on_node
    return {name: asked.gpus and value, "constraint": constraint}


def _filled(text: str | None, unit: Unit, key: str) -> str | None:
    return text and templates.from_request(text, unit.resources, f"slurm.{key}")


def _identity(job: JobTemplate) -> Directives:
    return {
        "job-name": job.plan.name,
        "account": job.plan.account,
        "qos": _filled(job.unit.options_of(Options).qos, job.unit, "qos"),
        "nice": max(-(job.plan.priority or 0), 0),
    }


def _behaviour(job: JobTemplate) -> Directives:
    logs = {} if job.part else {"output": STDOUT, "error": STDERR, "open-mode": "append"}
    return {"requeue" if job.plan.restarts else "no-requeue": True, "export": "ALL", **logs}


def _sweep(job: JobTemplate, is_array: bool) -> Directives:
    if not job.part:
        return {}
    return {
        "array": is_array and indexes(len(job.names), job.plan.at_once),
        "output": f"{LOGS}/{'%A_%a' if is_array else '%j'}",
        "open-mode": "truncate",
    }
