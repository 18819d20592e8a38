"""LSF, through bsub, bjobs and bkill."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial

from packjob import progress
from packjob.agent import protocol
from packjob.backends import node_entry
from packjob.backends.base import Backend, Capabilities
from packjob.backends.batch import scripts, submission
from packjob.backends.batch.arrays import FILE
from packjob.backends.job_status import JobHandle, JobStatus
from packjob.backends.job_template import SUBMITTED, JobTemplate
from packjob.backends.lsf import arrays, validation
from packjob.backends.lsf.render import job_script
from packjob.backends.lsf.status import survey
from packjob.backends.lsf.status.reader import StatusReader
from packjob.backends.machines import Survey
from packjob.errors import InputError
from packjob.runtimes import entry
from packjob.runtimes.entry import EntryConfig
from packjob.spec.plan import Plan
from packjob.spec.resources import Resources
from packjob.spec.site import Site
from packjob.transport import process
from packjob.transport.base import ExecCommand, Transport

_OWN_VARIABLES = ("LSB_*", protocol.REPEAT_VARIABLE, protocol.STOP_VARIABLE)
_LOGIN_VARIABLES = ("LSF_*", "LSB_*", "EGO_*")


class Lsf(Backend):
    # It takes no SIF: it signals all of a job's processes, also the FUSE program that serves one.
    capabilities = Capabilities(takes_sif=False)
    submit_command = "bsub"
    detection_order = 2  # Slurm can install a bsub too

    def __init__(self, transport: Transport) -> None:
        super().__init__(transport)
        self._watch = cache(partial(StatusReader, transport))  # by folder

    def validate(self, plan: Plan, site: Site, runtime: str | None) -> str:
        runtime = validation.runtime_for(plan, site, runtime)
        if plan.priority:
            progress.say("LSF's priorities depend on the site, so `priority` is left out. Use -sp.")
        return runtime

    def render(self, jobs: Sequence[JobTemplate], site: Site) -> dict[str, str]:
        files: dict[str, str] = {}
        for job in jobs:
            script = {job_script.NAME: job_script.render(job, site.file.gpu_types)}
            own = {name: scripts.text(__package__, name) for name in job_script.called(job)}
            files |= job.in_part(script | own | entry.files(_entry(job, site)))
        return files

    def submit(self, jobs: Sequence[JobTemplate], folder: str, site: Site) -> str:
        watch, command = self._watch(folder), site.file.submit_command or ["bsub"]
        parameters = self.transport.run(folder, arrays.LIMIT_COMMAND).stdout if jobs[0].part else ""
        lines = "".join(f"{array}\n" for array in arrays.split(jobs, arrays.max_size(parameters)))
        self.transport.write(folder, FILE, lines.encode())
        whole = process.script(scripts.text(__package__, "arrays.sh"), *command)
        return submission.submit(watch, jobs, command[0], whole, _LOGIN_VARIABLES)

    def status(self, folder: str, handles: Sequence[JobHandle]) -> list[JobStatus] | None:
        return self._watch(folder).sightings(handles)

    def cancel(self, folder: str, handles: Sequence[JobHandle], are_all: bool) -> None:
        self._watch(folder).cancel(handles)

    def survey(self, folder: str, handle: JobHandle, resources: Resources) -> Survey:
        call = self._watch(folder).call
        slots = call(*survey.SLOTS).output_of(survey.SLOTS[0])
        sizes = call(*survey.SIZES).stdout
        gpus = call(*survey.GPUS).stdout if resources.gpus else ""
        limits = call(*survey.LIMITS, resources.queue).stdout if resources.queue else ""
        return Survey(survey.machines(slots, sizes, gpus, limits))

    def exec_command(self, folder: str, handle: JobHandle) -> ExecCommand:
        raise InputError(validation.NO_SHELL)


def _entry(job: JobTemplate, site: Site) -> EntryConfig:
    entered = replace(node_entry.entry_of(job, site, _OWN_VARIABLES), is_in_place=True)
    if job.runtime != "docker":
        return entered
    # Nothing can be bound in the site's container, so the agent finds its files beside its scratch.
    return replace(entered, command=[protocol.PYTHON, *protocol.agent_arguments(f"../{SUBMITTED}")])
