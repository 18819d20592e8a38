"""Render, submit, follow and cancel jobs in the spool queue."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from packjob.backends import node_entry, submit_once, validation
from packjob.backends.base import Backend
from packjob.backends.job_status import JobHandle, JobStatus, State
from packjob.backends.job_template import JobTemplate
from packjob.errors import InputError
from packjob.spec.plan import Plan
from packjob.spec.site import Site
from packjob_spool.config import Options

_QUEUE = Path(__file__).with_name("queue.sh")


class Spool(Backend):
    def validate(self, plan: Plan, site: Site, runtime: str | None) -> str:
        if runtime == "docker":
            raise InputError("spool has no Docker. Use --runtime isolate or apptainer.")
        if plan.retries or any(unit.roles or unit.resources.gpus for unit in plan.units):
            raise InputError("spool has no retries, roles or GPUs. Use another scheduler.")
        validation.check_single_task(plan, "spool")
        validation.check_no_urls(plan, "spool")
        return runtime or "isolate"

    def render(self, jobs: Sequence[JobTemplate], site: Site) -> dict[str, str]:
        scripts = (_script(job, name) for job in jobs for name in job.names or [None])
        files = {f"job-{position}.sh": text for position, text in enumerate(scripts)}
        for job in jobs:
            files |= node_entry.files(job, site, [])
        return files | {_QUEUE.name: _QUEUE.read_text()}

    def submit(self, jobs: Sequence[JobTemplate], folder: str, site: Site) -> str:
        count = sum(len(job.names) or 1 for job in jobs)
        reply = submit_once.submit(self.transport, folder, _queue("submit", count))
        return reply.output_of("spool").strip()

    def status(self, folder: str, handles: Sequence[JobHandle]) -> list[JobStatus] | None:
        if not self.transport.read_all(folder, [f"submitted/{_QUEUE.name}"]):
            return None
        reply = self.transport.run(folder, _queue("status", *(h.position for h in handles)))
        return [JobStatus(State(word)) for word in reply.output_of("spool").split()] or None

    def cancel(self, folder: str, handles: Sequence[JobHandle], are_all: bool) -> None:
        # The last go first, or the end of a running job would start the next.
        positions = sorted((handle.position for handle in handles), reverse=True)
        self.transport.run(folder, _queue("cancel", *positions)).output_of("spool")


def _queue(action: str, *numbers: int) -> list[str]:
    return ["sh", f"submitted/{_QUEUE.name}", action, *map(str, numbers)]


def _script(job: JobTemplate, unit: str | None) -> str:
    lines = ["set -e"]
    if unit is not None:
        folder = shlex.quote(f"{job.units_folder}/{unit}")
        lines += [
            f"export PACKJOB_UNIT={shlex.quote(unit)}",
            f"mkdir -p {folder}",
            f"cd {folder}",
            f"ln -sfn {shlex.quote(job.from_unit(job.submitted))} submitted",
        ]
    nice = job.unit.options_of(Options).nice
    return "\n".join([*lines, f"exec nice -n {nice} sh submitted/enter.sh >>stdout 2>>stderr", ""])
