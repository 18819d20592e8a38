"""A job as a batch script."""

import math
import shlex

from packjob.agent.protocol import STDERR, STDOUT
from packjob.backends import comments
from packjob.backends.batch import arrays, gpus, scripts
from packjob.backends.job_template import JobTemplate
from packjob.backends.slurm.config import Options
from packjob.backends.slurm.render import quoting, stages
from packjob.spec.tables.gpus import GpuType
from packjob.spec.units import Unit

NAME = "job.sbatch"
LOGS = "slurm"  # in a sweep, for what Slurm itself has to say of each job

Directives = dict[str, object]


def render(job: JobTemplate, gpu_types: dict[str, GpuType]) -> str:
    chain, sbatch = stages.chain(job), job.unit.options_of(Options).stage("sbatch")
    text = [
        "#!/bin/sh",
        comments.heading(job),
        comments.comment(f"Stages: {shlex.join([*sbatch.wrap, 'sbatch'])}, {', '.join(chain)}"),
    ]
    parts = stages.components(job.unit) or [(job.unit, 0)]
    for number, (unit, replicas) in enumerate(parts):
        text += ["", "#SBATCH hetjob"] if number else []
        needs = _needs(unit, replicas) | _gpus(unit, gpu_types)
        for title, words in (
            ("What the job needs.", _words(needs)),
            ("Whose job it is.", _words(_identity(job))),
            ("It has only the few variables that packjob gives sbatch.", _words(_conduct(job))),
            ("A job for each line of units.tsv.", _words(_sweep(job, is_array=len(parts) == 1))),
            (
                "Options of the site and the project, which beat those above.",
                scripts.paired(sbatch.options),
            ),
        ):
            lines = [f"#SBATCH {' '.join(map(quoting.word, line))}" for line in words]
            text += ["", comments.comment(title), *lines] if lines else []

    if job.part:
        text += scripts.into_unit(job, "${1:-0} + ${SLURM_ARRAY_TASK_ID-0} + 1")
    if "srun" in chain:
        text += [
            "",
            "# This shell takes the signals, which srun would answer by killing the tasks.",
        ]
        text += ["trap : HUP INT QUIT TERM USR1 USR2"]
    calls = " \\\n    ".join(shlex.join(line) for lines in chain.values() for line in lines)
    text += [
        "",
        "# Each stage calls the next. The command itself is in task.json.",
    ]
    return "\n".join([*text, calls if "srun" in chain else f"exec {calls}", ""])


def indexes(count: int, at_once: int | None) -> str:
    return f"0-{count - 1}{arrays.throttle(count, at_once)}"


def _words(options: Directives) -> list[list[str]]:
    return [
        [f"--{name}" if value is True else f"--{name}={value}"]
        for name, value in options.items()
        if value
    ]


def _needs(unit: Unit, replicas: int) -> Directives:
    """Replicas go wherever there is room, and so ask for all that they need by the task."""
    asked = unit.resources
    ranks = {"nodes": asked.nodes, "ntasks-per-node": asked.tasks_per_node}
    per_cpu = {"mem-per-cpu": f"{math.ceil(asked.memory_mib / asked.cpus)}M"}
    return {
        **({"ntasks": replicas} if replicas else ranks),
        "cpus-per-task": asked.cpus,
        **(per_cpu if replicas else {"mem": f"{asked.memory_mib}M"}),
        "tmp": asked.disk_mib and f"{asked.disk_mib}M",
        "time": asked.time_s and _clock(math.ceil(asked.time_s / 60)),
        "exclusive": asked.exclusive,
        "partition": asked.queue,
        "reservation": unit.options_of(Options).reservation,
    }


def _clock(minutes: int) -> str:
    days, hours = divmod(minutes // 60, 24)
    return f"{days}-{hours:02}:{minutes % 60:02}:00".removeprefix("0-")


def _gpus(unit: Unit, table: dict[str, GpuType]) -> Directives:
    """--gres takes one type. A choice among several needs a node feature for each."""
    asked, constraint = unit.resources, unit.options_of(Options).constraint
    kind, features = gpus.choice(unit, table)
    if either := "|".join(features):
        constraint = f"({constraint})&({either})" if constraint else either
    count = ":".join(filter(None, [kind, str(asked.gpus)]))
    name, value = ("gpus-per-task", count) if unit.roles else ("gres", f"gpu:{count}")
    return {name: asked.gpus and value, "constraint": constraint}


def _identity(job: JobTemplate) -> Directives:
    return {
        "job-name": job.plan.name,
        "account": job.plan.account,
        "qos": job.unit.options_of(Options).qos,
        "nice": max(-(job.plan.priority or 0), 0),
    }


def _conduct(job: JobTemplate) -> Directives:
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
