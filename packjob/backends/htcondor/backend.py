"""HTCondor, through its command-line tools."""

import re
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path

from packjob import progress
from packjob.backends import submit_once
from packjob.backends.base import Backend, Capabilities, RefusedError
from packjob.backends.htcondor import schedd
from packjob.backends.htcondor.config import SiteTable
from packjob.backends.htcondor.render import groups, submit_file, universes
from packjob.backends.htcondor.status import survey
from packjob.backends.htcondor.status.reader import UNWANTED, StatusReader, procs
from packjob.backends.job_status import JobHandle, JobStatus, State
from packjob.backends.job_template import SUBMITTED, JobTemplate
from packjob.backends.machines import Survey
from packjob.backends.validation import check_lone_task
from packjob.errors import InputError, PackjobError
from packjob.spec.plan import Plan
from packjob.spec.resources import Resources
from packjob.spec.site import Site, path_of
from packjob.transport import process
from packjob.transport.base import BLOBS, NOT_FOUND, ExecCommand, Reply, Transport

_WITH_CONDUCTOR = (
    f'"$@" {SUBMITTED}/{groups.SUBMIT_FILE} >/dev/null && "$@" {SUBMITTED}/{submit_file.NAME}'
)


class HTCondor(Backend):
    capabilities = Capabilities(shares_folder=False, takes_sif=True)
    submit_command = "condor_submit"

    def __init__(self, transport: Transport) -> None:
        super().__init__(transport)
        self._watch = cache(partial(StatusReader, transport))  # by folder

    def validate(self, plan: Plan, site: Site, runtime: str | None) -> str:
        check_lone_task(plan, "HTCondor")
        runtime = runtime or ("docker" if site.file.registry else "isolate")
        if runtime == "docker" and not site.file.registry:
            where = site.document.name if site.name else f"{path_of('NAME')} and pass --site NAME"
            raise InputError(
                "the site names no registry for the docker universe to pull the image from. Put a "
                f"line like `registry: registry.example.org/you` in {where}, "
                "or use --runtime isolate."
            )
        if any(unit.resources.queue or unit.resources.exclusive for unit in plan.units):
            progress.say("HTCondor has no `queue` and no `exclusive`; use htcondor.requirements.")
        if site.file.table(SiteTable).gpu_attributes == "names" and not site.file.gpu_types:
            place = site.document.place("htcondor", "gpu_attributes")
            raise InputError(f"{place}: GPUs are picked by name from `gpu_types:`. Add that table.")
        if runtime != "isolate" and site.file.table(SiteTable).mount_variable:
            for mount in (mount for mount in plan.mounts if "," in str(mount)):
                raise InputError(
                    f"the mount {mount} has a comma, at which the site splits. Rename it."
                )
        return runtime

    def render(self, jobs: Sequence[JobTemplate], site: Site) -> dict[str, str]:
        files = {submit_file.NAME: submit_file.render(jobs, site), **groups.files(jobs[0])}
        for job in jobs:
            files |= job.in_part(universes.of(job, site).files)
        return files

    def submit(self, jobs: Sequence[JobTemplate], folder: str, site: Site) -> str:
        self._prepare(jobs, folder, site)
        schedd.note(self.transport, folder)
        command = site.file.submit_command or ["condor_submit"]
        whole = [*command, f"{SUBMITTED}/{submit_file.NAME}"]
        if jobs[0].unit.roles:
            whole = process.script(_WITH_CONDUCTOR, *command)
        self._check_presence(command[0], reply := submit_once.submit(self.transport, folder, whole))
        # A site's wrapper may print anything, or hide a failure; the log is what counts.
        printed = re.search(r"submitted to cluster (\d+)", reply.stdout)
        if cluster := self._watch(folder).history().cluster:
            return cluster
        if printed and not reply.code:
            return printed[1]
        raise RefusedError(
            f"{command[0]} on {self.transport.name} refused the job: {reply.cause}\n"
            "See what was sent with `packjob submit --dry-run`."
        )

    def status(self, folder: str, handles: Sequence[JobHandle]) -> list[JobStatus] | None:
        return self._watch(folder).sightings(handles)

    def cancel(self, folder: str, handles: Sequence[JobHandle], are_all: bool) -> None:
        watch = self._watch(folder)
        if (cluster := (history := watch.history()).cluster) is None:
            return
        rescue = process.script(_script("rescue.sh"), cluster)
        places = [f"{handle.position} {handle.folder}" for handle in handles]
        self.transport.run(folder, schedd.command(*rescue), places)
        if are_all:
            self._tell(folder, "condor_rm", cluster)
            return
        chosen = {proc for handle in handles for proc in procs(handle)}
        if unmade := chosen - history.trails.keys():
            numbers = list(map(str, sorted(unmade | watch.unwanted())))
            test = f"member(ProcId, {{{','.join(numbers)}}})"
            self._tell(folder, "condor_qedit", cluster, "PeriodicRemove", test)
            self.transport.write(folder, UNWANTED, " ".join(numbers).encode())
        trails = watch.history().trails
        made = [f"{cluster}.{p}" for p in chosen & trails.keys() if not trails[p].state.is_final]
        if (
            reply := self.transport.run(folder, schedd.command("xargs", "-r", "condor_rm"), made)
        ).code:
            trails = watch.history().trails  # which shows if they had just ended
            if not all(trails[proc].state.is_final for proc in chosen & trails.keys()):
                reply.output_of("condor_rm")

    def survey(self, folder: str, handle: JobHandle, resources: Resources) -> Survey:
        machines = survey.machines(self._tell(folder, *survey.command(resources.gpus > 0)))
        history = self._watch(folder).history()
        trail = history.trails.get(handle.position)
        if trail is None or trail.state != State.QUEUED:
            return Survey(machines)
        job_id = f"{history.cluster}.{handle.position}"
        unmet = survey.unmet(self._tell(folder, "condor_q", "-better-analyze", job_id))
        return Survey(machines, [test for test in unmet if "PackjobMeeting" not in test])

    def exec_command(self, folder: str, handle: JobHandle) -> ExecCommand:
        job_id = f"{self._watch(folder).history().cluster}.{handle.position}"
        return ExecCommand(["condor_ssh_to_job", job_id, process.BOOTSTRAP], "-auto-retry")

    def _prepare(self, jobs: Sequence[JobTemplate], folder: str, site: Site) -> None:
        first = jobs[0]
        if site.file.table(SiteTable).shared_filesystem and first.runtime == "isolate":
            note = f"(cd {BLOBS} && pwd -P) >{universes.BLOBS_NOTE}"
            self.transport.run(f"{folder}/{SUBMITTED}", ["sh", "-c", note])
        if not (first.part or first.unit.roles or first.plan.restarts):
            return
        folders = [
            unit + inner
            for job in jobs
            for unit in [f"{job.units_folder}/{name}" for name in job.names] or ["."]
            for inner in ["", *(f"/{replica}" for replica in job.unit.replicas[1:])]
        ]
        command = process.script(
            _script("folders.sh"), *(["baggage"] if first.plan.restarts else [])
        )
        if (reply := self.transport.run(folder, command, folders)).code:
            raise PackjobError(f"{self.transport.name}: {reply.cause}. Check your quota there.")

    def _tell(self, folder: str, *command: str) -> str:
        self._check_presence(
            command[0], reply := self.transport.run(folder, schedd.command(*command))
        )
        return reply.output_of(command[0])

    def _check_presence(self, program: str, reply: Reply) -> None:
        if reply.code == NOT_FOUND:
            raise RefusedError(
                f"there is no {program} on {self.transport.name}. Check that it is an HTCondor "
                "access point with the command on PATH; a site's `ssh:` names another host."
            )


def _script(name: str) -> str:
    return Path(__file__).with_name(name).read_text()
