"""Write the script that runs one job on the machine, once queue.sh has found room for it."""

import shlex

from packjob.agent.protocol import STDERR, STDOUT
from packjob.backends import comments
from packjob.backends.batch import scripts
from packjob.backends.batch.scripts import Line, call
from packjob.backends.job_template import JobTemplate
from packjob.runtimes import entry

NAME = "job.sh"


def render(job: JobTemplate) -> str:
    text = ["#!/bin/sh", comments.heading(job)]
    text += scripts.enter_unit_folder(job, "$1") if job.part else [f"exec >>{STDOUT} 2>>{STDERR}"]
    calls = " \\\n    ".join(map(shlex.join, _chain(job)))
    comment = "# Each stage calls the next. The command itself is in task.json."
    return "\n".join([*text, "", comment, f"exec {calls}", ""])


def script_names(job: JobTemplate) -> list[str]:
    """Return the names of the scripts that the job calls, besides those that enter the image."""
    for_tasks = ["repeat.sh", "group.sh", "tasks.sh"] if job.unit.tasks > 1 else []
    return ["restart.sh", "resume.sh", *for_tasks, *(["unit.sh"] if job.part else [])]


def _chain(job: JobTemplate) -> list[Line]:
    return [call("restart.sh"), *scripts.start_tasks(job.unit), call(entry.SCRIPT, "run")]
