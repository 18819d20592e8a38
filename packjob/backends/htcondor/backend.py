"""The HTCondor backend. It uses the command-line tools."""

import re
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path

from packjob import progress
from packjob.backends import submit_once
from packjob.backends.base import Backend, Capabilities, RefusedError
from packjob.backends.htcondor import schedd
from packjob.backends.htcondor.config import SiteTable
from packjob.backends.htcondor.render import groups, layers, submit_file, universes
from packjob.backends.htcondor.status import survey
from packjob.backends.htcondor.status.reader import CANCELLED_EARLY, StatusReader, procs
from packjob.backends.job_status import JobHandle, JobStatus, State
from packjob.backends.job_template import SUBMITTED, JobTemplate
from packjob.backends.machines import Survey
from packjob.backends.validation import check_registry, check_single_task
from packjob.errors import InputError, PackjobError
from packjob.spec.plan import Plan
from packjob.spec.resources import Resources
from packjob.spec.site import Site
from packjob.transport import process
from packjob.transport.base import BLOBS, NOT_FOUND, ExecCommand, Reply, Transport

_SUBMIT_WITH_COORDINATOR = (
    f'"$@" {SUBMITTED}/{groups.SUBMIT_FILE} >/dev/null && "$@" {SUBMITTED}/{submit_file.NAME}'
)


class HTCondor(Backend):
    capabilities = Capabilities(shares_folder=False, takes_sif=True)
    submit_command = "condor_submit"

    def __init__(self, transport: Transport) -> None:
        super().__init__(transport)
        self._reader = cache(partial(StatusReader, transport))  # by folder

    def validate(self, plan: Plan, site: Site, runtime: str | None) -> str:
        check_single_task(plan, "HTCondor")
        runtime = runtime or ("docker" if site.file.registry else "isolate")
        if runtime == "docker":
            check_registry(site, "the docker universe", ", or use --runtime isolate")
        if any(unit.resources.queue or unit.resources.exclusive for unit in plan.units):
            progress.say("HTCondor has no `queue` and no `exclusive`; use htcondor.requirements.")
        if site.file.table(SiteTable).gpu_attributes == "names" and not site.file.gpu_types:
            place = site.document.place("htcondor", "gpu_attributes")
            raise InputError(f"{place}: GPUs are picked by name from `gpu_types:`. Add that table.")
        if runtime != "isolate" and site.file.table(SiteTable).mount_variable:
            for mount in (mount for mount in plan.mounts if "," in str(mount)):
                raise InputError(
                    f"the mount {mount} contains a comma, which separates mounts on this site. "
                    "Rename the folder."
                )
        return runtime

    def render(self, jobs: Sequence[JobTemplate], site: Site) -> dict[str, str]:
        files = {submit_file.NAME: submit_file.render(jobs, site), **groups.files(jobs[0])}
        for job in jobs:
            files |= job.in_part(universes.of(job, site).files)
        return files

    def submit(self, jobs: Sequence[JobTemplate], folder: str, site: Site) -> str:
        self._prepare_folders(jobs, folder, site)
        self._stage(jobs, folder, site)
        schedd.record(self.transport, folder)
        command = site.file.submit_command or ["condor_submit"]
        full_command = [*command, f"{SUBMITTED}/{submit_file.NAME}"]
        if jobs[0].unit.roles:
            full_command = process.script(_SUBMIT_WITH_COORDINATOR, *command)
        reply = submit_once.submit(self.transport, folder, full_command)
        self._check_found(command[0], reply)
        # A site's wrapper may print anything or hide a failure, so trust the event log first.
        printed = re.search(r"submitted to cluster (\d+)", reply.stdout)
        if cluster := self._reader(folder).read_log().cluster:
            return cluster
        if printed and not reply.code:
            return printed[1]
        raise RefusedError(
            f"{command[0]} on {self.transport.name} refused the job: {reply.cause}\n"
            "See what was sent with `packjob submit --dry-run`."
        )

    def status(self, folder: str, handles: Sequence[JobHandle]) -> list[JobStatus] | None:
        return self._reader(folder).statuses(handles)

    def cancel(self, folder: str, handles: Sequence[JobHandle], are_all: bool) -> None:
        reader = self._reader(folder)
        if (cluster := (log := reader.read_log()).cluster) is None:
            return
        rescue = process.script(_script("rescue.sh"), cluster)
        lines = [f"{handle.position} {handle.folder}" for handle in handles]
        if warning := self.transport.run(folder, schedd.command(*rescue), lines).stdout.strip():
            progress.say(f"Warning: {warning}")
        if are_all:
            self._call(folder, "condor_rm", cluster)
            return
        chosen = {proc for handle in handles for proc in procs(handle)}
        # condor_rm misses the jobs that the factory has not made yet, so those remove themselves.
        if unmaterialized := chosen - log.jobs.keys():
            numbers = list(map(str, sorted(unmaterialized | reader.cancelled_early())))
            expression = f"member(ProcId, {{{','.join(numbers)}}})"
            self._call(folder, "condor_qedit", cluster, "PeriodicRemove", expression)
            self.transport.write(folder, CANCELLED_EARLY, " ".join(numbers).encode())
        jobs = reader.read_log().jobs
        job_ids = [f"{cluster}.{p}" for p in chosen & jobs.keys() if not jobs[p].state.is_final]
        reply = self.transport.run(folder, schedd.command("xargs", "-r", "condor_rm"), job_ids)
        if reply.code:
            jobs = reader.read_log().jobs  # they may have ended just now
            if not all(jobs[proc].state.is_final for proc in chosen & jobs.keys()):
                reply.output_of("condor_rm")

    def survey(self, folder: str, handle: JobHandle, resources: Resources) -> Survey:
        machines = survey.machines(self._call(folder, *survey.command(resources.gpus > 0)))
        log = self._reader(folder).read_log()
        history = log.jobs.get(handle.position)
        if history is None or history.state != State.QUEUED:
            return Survey(machines)
        job_id = f"{log.cluster}.{handle.position}"
        unmet = survey.unmet(self._call(folder, "condor_q", "-better-analyze", job_id))
        return Survey(machines, [each for each in unmet if "PackjobMeeting" not in each])

    def exec_command(self, folder: str, handle: JobHandle) -> ExecCommand:
        job_id = f"{self._reader(folder).read_log().cluster}.{handle.position}"
        return ExecCommand(["condor_ssh_to_job", job_id, process.BOOTSTRAP], "-auto-retry")

    def _prepare_folders(self, jobs: Sequence[JobTemplate], folder: str, site: Site) -> None:
        """Create the folders and files that the submit file expects."""
        first = jobs[0]
        if site.file.table(SiteTable).shared_filesystem and first.runtime == "isolate":
            script = f"(cd {BLOBS} && pwd -P) >{layers.BLOBS_PATH_FILE}"
            self.transport.run(f"{folder}/{SUBMITTED}", ["sh", "-c", script])
        if not (first.part or first.unit.roles or first.plan.restarts):
            return
        folders = [
            unit + inner
            for job in jobs
            for unit in [f"{job.units_folder}/{name}" for name in job.names] or ["."]
            for inner in ["", *(f"/{replica}" for replica in job.unit.replicas[1:])]
        ]
        flags = ["--checkpoint"] if first.plan.restarts else []
        command = process.script(_script("folders.sh"), *flags)
        if (reply := self.transport.run(folder, command, folders)).code:
            raise PackjobError(f"{self.transport.name}: {reply.cause}. Check your quota there.")

    def _stage(self, jobs: Sequence[JobTemplate], folder: str, site: Site) -> None:
        table = site.file.table(SiteTable)
        sources = dict(pair for job in jobs for pair in layers.to_stage(job, table))
        if table.staging and sources:
            script = process.script(_script("stage.sh"), table.staging.folder)
            with progress.waiting("copying the image to the staging folder"):
                reply = self.transport.run(folder, script, list(map(" ".join, sources.items())))
            if reply.code:
                raise RefusedError(
                    f"{site.document.place('htcondor', 'staging')}: {reply.cause}. "
                    "Name a folder that you may write to, and check your quota there."
                )

    def _call(self, folder: str, *command: str) -> str:
        """Run a command against the batch's schedd, and return its output."""
        reply = self.transport.run(folder, schedd.command(*command))
        self._check_found(command[0], reply)
        return reply.output_of(command[0])

    def _check_found(self, program: str, reply: Reply) -> None:
        if reply.code == NOT_FOUND:
            raise RefusedError(
                f"there is no {program} on {self.transport.name}. Check that it is an HTCondor "
                "access point with the command on PATH; a site's `ssh:` names another host."
            )


def _script(name: str) -> str:
    return Path(__file__).with_name(name).read_text()
