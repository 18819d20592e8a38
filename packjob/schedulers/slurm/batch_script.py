"""A job as a batch script."""

import math
import shlex

from packjob.node.protocol import STDERR, STDOUT
from packjob.schedulers import remarks
from packjob.schedulers.scheduler import Job
from packjob.schedulers.slurm import quoting, stages
from packjob.spec.gpus import GpuType

NAME = "job.sbatch"

Options = dict[str, object]


def render(job: Job, gpu_types: dict[str, GpuType]) -> str:
    chain, sbatch = stages.chain(job), job.unit.slurm.stage("sbatch")
    text = [
        "#!/bin/sh",
        remarks.heading(job),
        remarks.comment(f"Stages: {shlex.join([*sbatch.wrap, 'sbatch'])}, {', '.join(chain)}"),
    ]
    for title, words in (
        ("What the job needs.", _words(_needs(job) | _gpus(job, gpu_types))),
        ("Whose job it is.", _words(_identity(job))),
        ("It has only the few variables that packjob gives sbatch.", _words(_conduct(job))),
        ("Options of the site and the project, which beat those above.", _paired(sbatch.options)),
    ):
        lines = [f"#SBATCH {' '.join(map(quoting.word, line))}" for line in words]
        text += ["", remarks.comment(title), *lines] if lines else []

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


def _words(options: Options) -> list[list[str]]:
    return [
        [f"--{name}" if value is True else f"--{name}={value}"]
        for name, value in options.items()
        if value
    ]


def _paired(words: list[str]) -> list[list[str]]:
    """An option's value stays on its line."""
    lines: list[list[str]] = []
    for word in words:
        if word.startswith("-") or not lines:
            lines.append([])
        lines[-1].append(word)
    return lines


def _needs(job: Job) -> Options:
    asked = job.unit.resources
    return {
        "nodes": asked.nodes,
        "ntasks-per-node": asked.tasks_per_node,
        "cpus-per-task": asked.cpus,
        "mem": f"{asked.memory_mib}M",
        "tmp": asked.disk_mib and f"{asked.disk_mib}M",
        "time": asked.time_s and _clock(math.ceil(asked.time_s / 60)),
        "exclusive": asked.exclusive,
        "partition": asked.queue,
        "reservation": job.unit.slurm.reservation,
    }


def _clock(minutes: int) -> str:
    days, hours = divmod(minutes // 60, 24)
    return f"{days}-{hours:02}:{minutes % 60:02}:00".removeprefix("0-")


def _gpus(job: Job, table: dict[str, GpuType]) -> Options:
    """--gres takes one type. A choice among several needs a node feature for each."""
    asked, fitting, constraint = job.unit.resources, job.unit.gpu_types, job.unit.slurm.constraint
    kind = None if table else asked.gpu_type
    if fitting and (len(fitting) < len(table) or asked.gpu_type):
        features = [table[name].feature or "" for name in fitting]
        if len(fitting) > 1 and all(features):
            either = "|".join(features)
            constraint = f"({constraint})&({either})" if constraint else either
        else:
            kind = fitting[0]
    gres = ":".join(filter(None, ["gpu", kind, str(asked.gpus)]))
    return {"gres": asked.gpus and gres, "constraint": constraint}


def _identity(job: Job) -> Options:
    return {
        "job-name": job.plan.name,
        "account": job.plan.account,
        "qos": job.unit.slurm.qos,
        "nice": max(-(job.plan.priority or 0), 0),
    }


def _conduct(job: Job) -> Options:
    logs = {"output": STDOUT, "error": STDERR, "open-mode": "append"}
    return {"requeue" if job.plan.restarts else "no-requeue": True, "export": "ALL", **logs}
