"""The HTCondor backend. It uses the command-line tools."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, partial
from pathlib import Path

from packjob import progress
from packjob.backends import dependencies, submit_once
from packjob.backends.base import Backend, Capabilities, RefusedError
from packjob.backends.htcondor import schedd
from packjob.backends.htcondor.config import SiteTable
from packjob.backends.htcondor.render import dag, groups, layers, submit_file, universes
from packjob.backends.htcondor.status import survey
from packjob.backends.htcondor.status.nodes import NodeReader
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
    capabilities = Capabilities(shares_folder=False, takes_sif=True, orders_steps=True)
    submit_command = "condor_submit"

    def __init__(self, transport: Transport) -> None:
        super().__init__(transport)
        self._reader = cache(partial(_reader_of, transport))  # by folder

    def validate(self, plan: Plan, site: Site, runtime: str | None) -> str:
        check_single_task(plan, "HTCondor")
        if plan.step and plan.units[0].roles:
            raise InputError(
                f"the step {plan.step.name} has roles, which DAGMan cannot run: it would remove "
                "the others as soon as one fails. Submit it from a project of its own, or to "
                "another site."
            )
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
        files = submit_file.files(jobs, site) | groups.files(jobs[0])
        for job in jobs:
            files |= job.in_part(universes.of(job, site).files)
        return files

    def submit(self, jobs: Sequence[JobTemplate], folder: str, site: Site) -> str:
        self._prepare(jobs, folder, site)
        command = site.file.submit_command or ["condor_submit"]
        full_command = [*command, f"{SUBMITTED}/{submit_file.NAME}"]
        if jobs[0].unit.roles:
            full_command = process.script(_SUBMIT_WITH_COORDINATOR, *command)
        return self._submit(folder, command[0], full_command)

    def submit_steps(
        self, batches: Mapping[str, Sequence[JobTemplate]], site: Site
    ) -> Iterator[str]:
        """Submit one DAG, whose id is that of every batch."""
        for folder, jobs in batches.items():
            self._prepare(jobs, folder, site)
        command = site.file.submit_command or ["condor_submit"]
        folder, (job, *_) = next(iter(batches.items()))
        names = " ".join(map(posixpath.basename, batches))
        script = process.script(_script("dagman.sh"), f"packjob-{job.run}", names, *command)
        yield from [self._submit(folder, command[0], script)] * len(batches)

    def _submit(self, folder: str, program: str, command: Sequence[str]) -> str:
        reply = submit_once.submit(self.transport, folder, command)
        self._check_found(program, reply)
        # A site's wrapper may print anything or hide a failure, so trust the event log first.
        printed = re.search(r"submitted to cluster (\d+)", reply.stdout)
        (reader := self._reader(folder)).read_log()
        if reader.cluster:
            return reader.cluster
        if printed and not reply.code:
            return printed[1]
        raise RefusedError(
            f"{program} on {self.transport.name} refused the job: {reply.cause}\n"
            "See what was sent with `packjob submit --dry-run`."
        )

    def status(self, folder: str, handles: Sequence[JobHandle]) -> list[JobStatus] | None:
        return self._reader(folder).statuses(handles)

    def cancel(self, folder: str, handles: Sequence[JobHandle], are_all: bool) -> None:
        log = (reader := self._reader(folder)).read_log()
        if (cluster := reader.cluster) is None:
            return
        rescue = schedd.command(*process.script(_script("rescue.sh")))
        lines = [f"{job} {it.folder}" for it in handles if (job := log.job_id(it.position))]
        if lines and (warning := self.transport.run(folder, rescue, lines).stdout.strip()):
            progress.say(f"Warning: {warning}")
        is_step = isinstance(reader, NodeReader)
        if are_all and not is_step:
            self._call(folder, "condor_rm", cluster)
            return
        chosen = {proc for handle in handles for proc in procs(handle)}
        # condor_rm misses the jobs that are not made yet, so those remove themselves.
        if unmade := chosen - log.jobs.keys():
            numbers = list(map(str, sorted(unmade | reader.cancelled_early())))
            if is_step:
                skipping = dag.skipping(numbers).encode()
                self.transport.write(folder, f"{SUBMITTED}/{dag.CANCELLED}", skipping)
            else:
                expression = f"member(ProcId, {{{','.join(numbers)}}})"
                self._call(folder, "condor_qedit", cluster, "PeriodicRemove", expression)
            self.transport.write(folder, CANCELLED_EARLY, " ".join(numbers).encode())
        jobs = reader.read_log().jobs
        job_ids = [f"{log.job_id(p)}" for p in chosen & jobs.keys() if not jobs[p].state.is_final]
        reply = self.transport.run(folder, schedd.command("xargs", "-r", "condor_rm"), job_ids)
        if reply.code:
            jobs = reader.read_log().jobs  # they may have ended just now
            if not all(jobs[proc].state.is_final for proc in chosen & jobs.keys()):
                reply.output_of("condor_rm")

    def cancel_steps(self, folders: Sequence[str]) -> None:
        """Remove the DAGMan jobs, which would go through all the cancelled nodes first."""
        for folder in folders:
            if cluster := self._reader(folder).cluster:  # it may have ended by itself
                self.transport.run(folder, schedd.command("condor_rm", cluster))

    def survey(self, folder: str, handle: JobHandle, resources: Resources) -> Survey:
        machines = survey.machines(self._call(folder, *survey.command(resources.gpus > 0)))
        log = self._reader(folder).read_log()
        history = log.jobs.get(handle.position)
        if history is None or history.state != State.QUEUED:
            return Survey(machines)
        job_id = f"{log.job_id(handle.position)}"
        unmet = survey.unmet(self._call(folder, "condor_q", "-better-analyze", job_id))
        return Survey(machines, [each for each in unmet if "PackjobMeeting" not in each])

    def exec_command(self, folder: str, handle: JobHandle) -> ExecCommand:
        job_id = f"{self._reader(folder).read_log().job_id(handle.position + handle.member)}"
        return ExecCommand(["condor_ssh_to_job", job_id, process.BOOTSTRAP], "-auto-retry")

    def _prepare(self, jobs: Sequence[JobTemplate], folder: str, site: Site) -> None:
        self._prepare_folders(jobs, folder, site)
        self._stage(jobs, folder, site)
        schedd.record(self.transport, folder)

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


def _reader_of(transport: Transport, folder: str) -> StatusReader:
    is_step = dependencies.index_of(folder) is not None
    return (NodeReader if is_step else StatusReader)(transport, folder)


def _script(name: str) -> str:
    return Path(__file__).with_name(name).read_text()
