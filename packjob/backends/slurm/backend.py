"""The Slurm backend. It uses sbatch, squeue and scancel, and needs no accounting database."""

import re
from collections.abc import Sequence
from dataclasses import replace

from packjob import progress
from packjob.agent.protocol import REPEAT_VARIABLE
from packjob.backends import node_entry, task_host
from packjob.backends.batch import scripts
from packjob.backends.batch.backend import BatchBackend
from packjob.backends.batch.conditions import Condition
from packjob.backends.job_status import JobHandle
from packjob.backends.job_template import SUBMITTED, JobTemplate
from packjob.backends.machines import Survey
from packjob.backends.slurm import arrays, backlog
from packjob.backends.slurm.config import Options, SiteTable
from packjob.backends.slurm.render import batch_script, stages
from packjob.backends.slurm.status import survey
from packjob.backends.slurm.status.reader import StatusReader
from packjob.backends.validation import check_gpu_types, check_no_urls
from packjob.errors import InputError, PackjobError
from packjob.runtimes import entry
from packjob.spec.plan import Plan
from packjob.spec.resources import Resources
from packjob.spec.settings import Settings
from packjob.spec.site import Site
from packjob.spec.units import Unit
from packjob.transport import process
from packjob.transport.base import ExecCommand

# Patterns for the variables that a job gets from its node.
_JOB_VARIABLES = ("SLURM_*", "SLURMD_*", "PMI_*", "PMIX_*", REPEAT_VARIABLE)


class Slurm(BatchBackend[StatusReader]):
    reader_class = StatusReader
    submit_variables = ("SLURM_CONF*",)
    submit_command = "sbatch"
    detection_order = 1

    def validate(self, plan: Plan, site: Site, runtime: str | None) -> str:
        if runtime == "docker":
            raise InputError("Slurm's nodes offer no Docker. Use --runtime isolate or apptainer.")
        check_no_urls(plan, "Slurm")
        for unit in plan.distinct_requests:
            _check(unit, site)
        if (plan.priority or 0) > 0:
            progress.say("Slurm lets you only lower a job's priority, so `priority` is left out.")
        return runtime or "isolate"

    def render(self, jobs: Sequence[JobTemplate], site: Site) -> dict[str, str]:
        files: dict[str, str] = {}
        for job in jobs:
            config = replace(
                node_entry.entry_of(job, site, _JOB_VARIABLES),
                options=job.unit.options_of(Options).stage("isolate").options,
                is_in_place=True,
            )
            script = {batch_script.NAME: batch_script.render(job, site.file)}
            called = {name: _script(name) for name in stages.scripts(job)}
            files |= job.in_part(script | called | entry.files(config))
        return files | ({backlog.SCRIPT: _script(backlog.SCRIPT)} if jobs[0].part else {})

    def submit(self, jobs: Sequence[JobTemplate], folder: str, site: Site) -> str:
        first = jobs[0]
        command = [
            *first.unit.options_of(Options).stage("sbatch").wrap,
            *(site.file.submit_command or ["sbatch"]),
            *(["--tmp=0"] if self._has_unknown_disks(jobs, folder) else []),
        ]
        if not first.part:
            script = f"{SUBMITTED}/{batch_script.NAME}"
            return self._submit(jobs, folder, command[0], [*command, script])
        max_size = arrays.max_size(self.transport.run(folder, arrays.LIMIT_COMMAND).stdout)
        waits = self._conditions(first, folder)
        self._write_arrays(folder, arrays.split(jobs, max_size, waits), waits)
        max_queued = site.file.table(SiteTable).max_queued or 0
        fits = not max_queued or self._reader(folder).count_queued() + _count(jobs) <= max_queued
        fits = fits and (not waits or waits.have_ids)

        def defer(refusal: str) -> bool:
            if is_deferred := not fits or backlog.is_for_limit(refusal):
                self._start_backlog(jobs, folder, max_queued, command)
            return is_deferred

        submit_all = process.script(_script("arrays.sh"), *command) if fits else ["true"]
        return self._submit(jobs, folder, command[0], submit_all, defer)

    def _dependency(self, condition: Condition) -> str:
        kinds = {"afterok": condition.done, "aftercorr": condition.paired}
        return ",".join(":".join([kind, *ids]) for kind, ids in kinds.items() if ids)

    def _advice(self, refusal: str) -> str:
        if backlog.is_for_limit(refusal):
            return "If you have too many jobs queued, run `packjob retry` when some have ended."
        if re.search(r"(?<![\w-])--[a-z]", refusal):
            return "If the site refuses an option, list it under slurm.omit in the site's file."
        return super()._advice(refusal)

    def _has_unknown_disks(self, jobs: Sequence[JobTemplate], folder: str) -> bool:
        """No node can meet --tmp if the admin has not stated the sizes of the disks."""
        if not any(part.resources.disk_mib for job in jobs for part in job.unit.requesters):
            return False
        sizes = self._reader(folder).call("sinfo", "--all", "--noheader", "--exact", "--format=%d")
        return {*sizes.stdout.split()} == {"0"}

    def _start_backlog(
        self, jobs: Sequence[JobTemplate], folder: str, max_queued: int, command: list[str]
    ) -> None:
        reader, pause_s = self._reader(folder), Settings.load().poll_interval
        limits = (len(reader.ids), jobs[0].plan.at_once or 0, max_queued, pause_s)
        script = [*scripts.call(backlog.SCRIPT, *limits), *command]
        if earlier := {each.batch for each in jobs[0].after}:
            self.transport.write(folder, backlog.EARLIER, " ".join(earlier).encode())
        reader.start_backlog(self._with_few_variables(jobs[0], "/dev/null", script))
        if reader.backlog and (cause := reader.backlog.stopped_by):
            raise PackjobError(
                f"{command[0]} on {self.transport.name} refused the job: {cause}\n"
                "`packjob retry` submits the units that have no job."
            )
        if waiting := _count(jobs) - len(reader.ids):
            progress.say(
                f"The site limits how many jobs you may queue. A script on {self.transport.name} "
                f"submits the other {waiting} as there is room."
            )

    def cancel(self, folder: str, handles: Sequence[JobHandle], are_all: bool) -> None:
        (reader := self._reader(folder)).read()
        if reader.backlog:
            reader.withdraw(
                [handle for handle in handles if handle.position not in reader.ids], are_all
            )
        ids = [reader.ids[handle.position] for handle in handles if handle.position in reader.ids]
        # Cancel the last ones first, or the end of an array would let the next array start.
        chosen = dict.fromkeys(
            each.partition("_")[0] if are_all else each for each in reversed(ids)
        )
        if chosen:
            reader.call("scancel", lines=list(chosen)).output_of("scancel")
            reader.record_cancelled(handles)

    def survey(self, folder: str, handle: JobHandle, resources: Resources) -> Survey:
        (reader := self._reader(folder)).read()
        output = reader.call(*survey.COMMAND).output_of(survey.COMMAND[0])
        machines = survey.machines(output, resources.queue)
        return Survey(machines, memory_remedy=survey.NO_MEMORY, queues=survey.partitions(output))

    def exec_command(self, folder: str, handle: JobHandle) -> ExecCommand:
        (reader := self._reader(folder)).read()
        job_id = reader.ids.get(handle.position, "")
        if "_" in job_id:  # srun would take ARRAY_INDEX for ARRAY, which is the array's last job
            found = reader.call("squeue", "--noheader", f"--jobs={job_id}", "--format=%A")
            job_id = found.output_of("squeue").strip()
        if not job_id.isdecimal():
            raise PackjobError("Slurm no longer lists the job. See `packjob status`.")
        host = task_host.read(self.transport, folder, handle)
        place = [f"--nodelist={host}"] if host else []
        srun = ["srun", f"--jobid={job_id}", "--overlap", *place]
        step = ["--nodes=1", "--ntasks=1", "--unbuffered", "--quiet"]
        inside = process.script(f'cd "$1" && {process.BOOTSTRAP}', handle.folder)
        return ExecCommand([*srun, *step, *inside])


def _count(jobs: Sequence[JobTemplate]) -> int:
    return sum(len(job.names) for job in jobs)


def _script(name: str) -> str:
    return scripts.text(__package__, name)


def _check(unit: Unit, site: Site) -> None:
    for each in unit.requesters:
        check_gpu_types(each.resources, site, "Slurm", ("memory", "capability"))
    stage = unit.options_of(Options).stage
    for name, count, thing in (("srun", unit.tasks, "task"), ("repeat", unit.repeat, "repeat")):
        if stage(name).skip and count > 1:
            raise InputError(
                f"slurm.stages.{name}: it is left out, but the job has {count} {thing}s. "
                f"Set `skip: false` in packjob.yaml, or ask for one {thing}."
            )
