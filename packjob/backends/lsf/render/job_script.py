"""Write a job's script for bsub."""

import re
import shlex

from packjob.agent.protocol import AGAIN, AGAIN_WITH_MORE_MEMORY, PACKING_S, STDERR, STDOUT
from packjob.backends import comments
from packjob.backends.batch import arrays, scripts
from packjob.backends.batch.scripts import Line, call
from packjob.backends.job_template import JobTemplate
from packjob.backends.lsf.config import Options, SiteTable
from packjob.backends.lsf.render import options, quoting, request
from packjob.runtimes import entry
from packjob.spec.site import SiteFile

NAME = "job.bsub"
REPORTS = "lsf"  # the folder for LSF's own report on each job

_IMAGE = re.compile(r"\{\{ *image *\}\}")
_TITLES = (
    "The resources that the job requests.",
    "The job's name and accounting.",
    "Logs and requeueing. LSF writes its file only at the end, so the job writes its own logs.",
    "Options from the site and the project.",
)


def render(job: JobTemplate, site: SiteFile) -> str:
    text = ["#!/bin/sh", comments.heading(job)]
    added = scripts.split_options(job.unit.options_of(Options).options)
    sections = [
        request.lines(job.unit, site.gpu_types),
        _identity(job),
        _behaviour(job) + (_container(job, site) if job.runtime == "docker" else []),
        scripts.filled(added, request.host_resources(job.unit), "lsf.options"),
    ]
    for title, lines in zip(_TITLES, options.merge(sections), strict=True):
        directives = [f"#BSUB {' '.join(map(quoting.word, line))}" for line in lines]
        text += ["", comments.comment(title), *directives] if lines else []
    text += ["", 'cd "${LS_SUBCWD:-.}" || exit']
    if job.part:
        text += ["offset=0", *scripts.enter_unit_folder(job, "offset + LSB_JOBINDEX")]
    else:
        text += [f"exec >>{STDOUT} 2>>{STDERR}"]
    calls = " \\\n    ".join(map(shlex.join, _chain(job)))
    comment = "# Each stage calls the next. The command itself is in task.json."
    return "\n".join([*text, "", comment, f"exec {calls}", ""])


def script_names(job: JobTemplate) -> list[str]:
    """Return the names of the scripts that the job calls, besides those that enter the image."""
    for_tasks = ["repeat.sh", "group.sh", "tasks.sh"] if job.unit.tasks > 1 else []
    return ["start.sh", "resume.sh", *for_tasks, *(["unit.sh"] if job.part else [])]


def array_name(name: str, count: int, at_once: int | None) -> str:
    return f"{quoting.job_name(name)}[1-{count}]{arrays.throttle(count, at_once)}"


def _identity(job: JobTemplate) -> list[Line]:
    plan = job.plan
    array = job.part and array_name(plan.name, len(job.names), plan.at_once)
    return request.with_values(("-J", array or quoting.job_name(plan.name)), ("-P", plan.account))


def _behaviour(job: JobTemplate) -> list[Line]:
    restarts = job.plan.restarts
    return request.with_values(
        ("-oo", f"{REPORTS}/%J.%I"),
        ("-r" if restarts else "-rn", True),
        ("-Q", restarts and f"{AGAIN} {AGAIN_WITH_MORE_MEMORY}"),
    )


def _container(job: JobTemplate, site: SiteFile) -> list[Line]:
    if words := site.table(SiteTable).docker_option:
        return scripts.split_options([_IMAGE.sub(job.image, word) for word in words])
    return request.with_values(
        ("-app", job.unit.options_of(Options).application),
        ("-env", f"all, LSB_CONTAINER_IMAGE={job.image}"),
    )


def _chain(job: JobTemplate) -> list[Line]:
    """Return the commands, each of which calls the next. A single task's agent runs its repeats."""
    unit = job.unit
    start = call("start.sh", _run_seconds(job), job.plan.grace_s + PACKING_S)
    return [start, *scripts.start_tasks(unit), call(entry.SCRIPT, "run")]


def _run_seconds(job: JobTemplate) -> int:
    """Return when to send SIGTERM: before LSF's SIGUSR2 at the limit, which few programs handle."""
    limit_s = 60 * request.minutes(job.unit.resources.time_s or 0)
    return limit_s - min(job.plan.grace_s, limit_s // 10)
