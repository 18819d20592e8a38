"""Slurm, through sbatch, squeue and scancel. It needs no accounting database."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial

from packjob import progress
from packjob.agent.protocol import REPEAT_VARIABLE
from packjob.backends import node_entry
from packjob.backends.base import Backend, Capabilities
from packjob.backends.batch import scripts, submission
from packjob.backends.batch.arrays import FILE
from packjob.backends.job_status import JobHandle, JobStatus
from packjob.backends.job_template import SUBMITTED, JobTemplate
from packjob.backends.machines import Survey
from packjob.backends.slurm import arrays
from packjob.backends.slurm.config import Options
from packjob.backends.slurm.render import batch_script, stages
from packjob.backends.slurm.status import survey
from packjob.backends.slurm.status.reader import StatusReader
from packjob.backends.validation import check_no_urls
from packjob.errors import InputError
from packjob.runtimes import entry
from packjob.spec.plan import Plan
from packjob.spec.resources import Resources
from packjob.spec.site import Site
from packjob.spec.units import Unit
from packjob.transport import process
from packjob.transport.base import ExecCommand, Transport

_OWN_VARIABLES = ("SLURM_*", "SLURMD_*", "PMI_*", "PMIX_*", REPEAT_VARIABLE)


class Slurm(Backend):
    # It takes no SIF: it signals all of a job's processes, also the FUSE program that serves one.
    capabilities = Capabilities(takes_sif=False)
    submit_command = "sbatch"
    detection_order = 1

    def __init__(self, transport: Transport) -> None:
        super().__init__(transport)
        self._watch = cache(partial(StatusReader, transport))  # by folder

    def validate(self, plan: Plan, site: Site, runtime: str | None) -> str:
        if runtime == "docker":
            raise InputError("Slurm's nodes offer no Docker. Use --runtime isolate or apptainer.")
        check_no_urls(plan, "Slurm")
        for unit in plan.units:
            _check(unit, site)
        if (plan.priority or 0) > 0:
            progress.say("Slurm lets you only lower a job's priority, so `priority` is left out.")
        return runtime or "isolate"

    def render(self, jobs: Sequence[JobTemplate], site: Site) -> dict[str, str]:
        files: dict[str, str] = {}
        for job in jobs:
            entered = replace(
                node_entry.entry_of(job, site, _OWN_VARIABLES),
                options=job.unit.options_of(Options).stage("isolate").options,
                is_in_place=True,
            )
            script = {batch_script.NAME: batch_script.render(job, site.file.gpu_types)}
            own = {name: _script(name) for name in stages.scripts(job)}
            files |= job.in_part(script | own | entry.files(entered))
        return files

    def submit(self, jobs: Sequence[JobTemplate], folder: str, site: Site) -> str:
        first, watch = jobs[0], self._watch(folder)
        command = [
            *first.unit.options_of(Options).stage("sbatch").wrap,
            *(site.file.submit_command or ["sbatch"]),
        ]
        whole = [*command, f"{SUBMITTED}/{batch_script.NAME}"]
        if first.part:
            most = arrays.max_size(self.transport.run(folder, arrays.LIMIT_COMMAND).stdout)
            lines = "".join(f"{array}\n" for array in arrays.split(jobs, most))
            self.transport.write(folder, FILE, lines.encode())
            whole = process.script(_script("arrays.sh"), *command)
        return submission.submit(watch, jobs, command[0], whole, ["SLURM_CONF*"])

    def status(self, folder: str, handles: Sequence[JobHandle]) -> list[JobStatus] | None:
        return self._watch(folder).sightings(handles)

    def cancel(self, folder: str, handles: Sequence[JobHandle], are_all: bool) -> None:
        (watch := self._watch(folder)).read()
        ids = [watch.ids[handle.position] for handle in handles if handle.position in watch.ids]
        # The last go first, or the end of an array would let the next one start.
        chosen = dict.fromkeys(
            each.partition("_")[0] if are_all else each for each in reversed(ids)
        )
        if chosen:
            watch.call("scancel", lines=list(chosen)).output_of("scancel")
            watch.note_cancelled(handles)

    def survey(self, folder: str, handle: JobHandle, resources: Resources) -> Survey:
        (watch := self._watch(folder)).read()
        told = watch.call(*survey.COMMAND).output_of(survey.COMMAND[0])
        return Survey(survey.machines(told, resources.queue))

    def exec_command(self, folder: str, handle: JobHandle) -> ExecCommand:
        (watch := self._watch(folder)).read()
        step = ["--overlap", "--nodes=1", "--ntasks=1", "--unbuffered", "--quiet"]
        return ExecCommand(
            [
                "srun",
                f"--jobid={watch.ids.get(handle.position)}",
                *step,
                "sh",
                "-c",
                process.BOOTSTRAP,
            ]
        )


def _script(name: str) -> str:
    return scripts.text(__package__, name)


def _check(unit: Unit, site: Site) -> None:
    stage, requests = unit.options_of(Options).stage, (each.resources for each in unit.requesters)
    is_choosy = any(r.gpus and (r.gpu_memory_mib or r.gpu_capability) for r in requests)
    if is_choosy and not site.file.gpu_types:
        raise InputError(
            "Slurm cannot be asked for a GPU's memory or capability. Ask with --gpu-type instead, "
            "or describe the site's GPUs under `gpu_types:` in its file."
        )
    for name, count, thing in (("srun", unit.tasks, "task"), ("repeat", unit.repeat, "repeat")):
        if stage(name).skip and count > 1:
            raise InputError(
                f"slurm.stages.{name}: it is left out, but the job has {count} {thing}s. "
                f"Set `skip: false` in packjob.yaml, or ask for one {thing}."
            )
