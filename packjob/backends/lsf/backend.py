"""The LSF backend. It uses bsub, bjobs and bkill."""

import posixpath
from collections.abc import Sequence
from dataclasses import replace

from packjob import progress
from packjob.agent import protocol
from packjob.backends import node_entry
from packjob.backends.batch import scripts
from packjob.backends.batch.backend import BatchBackend
from packjob.backends.batch.conditions import Condition
from packjob.backends.job_status import JobHandle
from packjob.backends.job_template import SUBMITTED, JobTemplate
from packjob.backends.lsf import arrays, validation
from packjob.backends.lsf.config import SiteTable
from packjob.backends.lsf.render import job_script
from packjob.backends.lsf.status import survey
from packjob.backends.lsf.status.reader import StatusReader
from packjob.backends.machines import Survey
from packjob.errors import InputError
from packjob.runtimes import entry
from packjob.runtimes.entry import EntryConfig
from packjob.spec.paths import Mount
from packjob.spec.plan import Plan
from packjob.spec.resources import Resources
from packjob.spec.site import Site
from packjob.transport import process
from packjob.transport.base import ExecCommand

# Patterns for the variables that a job gets from its node.
_JOB_VARIABLES = ("LSB_*", protocol.REPEAT_VARIABLE, protocol.STOP_VARIABLE)


class Lsf(BatchBackend[StatusReader]):
    reader_class = StatusReader
    submit_variables = ("LSF_*", "LSB_*", "EGO_*")
    submit_command = "bsub"
    detection_order = 2  # Slurm can install a bsub too

    def validate(self, plan: Plan, site: Site, runtime: str | None) -> str:
        runtime = validation.runtime_for(plan, site, runtime)
        if plan.priority:
            progress.say(
                "LSF's priorities depend on the site, so `priority` is left out. "
                "Put `-sp N` in lsf.options."
            )
        return runtime

    def render(self, jobs: Sequence[JobTemplate], site: Site) -> dict[str, str]:
        files: dict[str, str] = {}
        for job in jobs:
            script = {job_script.NAME: job_script.render(job, site.file)}
            called = {
                name: scripts.text(__package__, name) for name in job_script.script_names(job)
            }
            files |= job.in_part(script | called | entry.files(_entry(job, site)))
        return files

    def submit(self, jobs: Sequence[JobTemplate], folder: str, site: Site) -> str:
        command = site.file.submit_command or ["bsub"]
        parameters = self.transport.run(folder, arrays.LIMIT_COMMAND).stdout if jobs[0].part else ""
        waits = self._conditions(jobs[0], folder)
        self._write_arrays(folder, arrays.split(jobs, arrays.max_size(parameters), waits), waits)
        full_command = process.script(scripts.text(__package__, "arrays.sh"), *command)
        if (name := site.file.table(SiteTable).mount_variable) and jobs[0].runtime == "docker":
            full_command = ["env", f"{name}={self._mounts(jobs[0], folder)}", *full_command]
        return self._submit(jobs, folder, command[0], full_command)

    def _dependency(self, condition: Condition) -> str:
        ids = [*condition.done, *(f"{array}[*]" for array in condition.paired)]
        return " && ".join(f"done({each})" for each in ids)

    def _mounts(self, job: JobTemplate, folder: str) -> str:
        """List what the container needs: the job's mounts, its run's folder and the store."""
        run = folder if job.batch == "." else posixpath.dirname(folder)
        store = self.transport.store
        assert store is not None
        mounts = [Mount(run, run, True), *job.plan.mounts]
        # The store does not exist until a job has had something to put in it.
        if top := store.call("run-if-there", store.folder, "pwd").decode().strip():
            mounts.insert(0, Mount(top, top, False))
        return " ".join(f"{m.source}:{m.target}{'' if m.writable else ':ro'}" for m in mounts)

    def cancel(self, folder: str, handles: Sequence[JobHandle], are_all: bool) -> None:
        self._reader(folder).cancel(handles)

    def survey(self, folder: str, handle: JobHandle, resources: Resources) -> Survey:
        call = self._reader(folder).call
        slots = call(*survey.SLOTS).output_of(survey.SLOTS[0])
        sizes = call(*survey.SIZES).stdout
        gpus = call(*survey.GPUS).stdout if resources.gpus else ""
        limits = call(*survey.LIMITS, resources.queue).stdout if resources.queue else ""
        return Survey(survey.machines(slots, sizes, gpus, limits))

    def exec_command(self, folder: str, handle: JobHandle) -> ExecCommand:
        raise InputError(validation.NO_SHELL)


def _entry(job: JobTemplate, site: Site) -> EntryConfig:
    config = replace(node_entry.entry_of(job, site, _JOB_VARIABLES), is_in_place=True)
    if job.runtime != "docker":
        return config
    # Nothing can be mounted in the site's container, so the agent reads its files in place.
    return replace(config, command=[protocol.PYTHON, *protocol.agent_arguments(f"../{SUBMITTED}")])
