"""The `local` scheduler of a site that has `ssh`. queue.sh does its work on the machine."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from packjob import progress
from packjob.agent.protocol import REPEAT_VARIABLE
from packjob.backends import node_entry, submit_once
from packjob.backends.base import Backend, Capabilities, RefusedError
from packjob.backends.batch import scripts
from packjob.backends.job_status import JobHandle, JobStatus, State
from packjob.backends.job_template import SUBMITTED, JobTemplate
from packjob.backends.local.remote import job_script
from packjob.backends.local.remote.hardware import Hardware
from packjob.backends.machines import Survey
from packjob.backends.validation import check_no_urls
from packjob.errors import InputError
from packjob.runtimes import entry
from packjob.spec.plan import Plan
from packjob.spec.resources import Resources
from packjob.spec.site import Site
from packjob.spec.units import Unit
from packjob.transport import process
from packjob.transport.base import ExecCommand

_QUEUE = "queue.sh"
_NO_FREE_GPU = JobStatus(State.QUEUED, "it waits for a GPU that no job and no other program uses")
_QUEUE_ENDED = JobStatus(State.LOST, "the machine restarted, or ended your processes")


class Remote(Backend):
    capabilities = Capabilities(has_exclusive=True, orders_steps=True)

    def validate(self, plan: Plan, site: Site, runtime: str | None) -> str:
        if runtime == "docker":
            raise InputError(
                "a machine over ssh has no registry for Docker. Use --runtime isolate, which "
                "turns to Docker or Podman by itself where user namespaces are not allowed."
            )
        if any(unit.resources.nodes > 1 for unit in plan.units):
            raise InputError(f"{site.file.ssh} is one machine. Pass --nodes 1, or use a cluster.")
        check_no_urls(plan, "a machine over ssh")
        return runtime or "isolate"

    def render(self, jobs: Sequence[JobTemplate], site: Site) -> dict[str, str]:
        files: dict[str, str] = {}
        for job in jobs:
            config = node_entry.entry_of(job, site, [REPEAT_VARIABLE])
            config = replace(config, is_in_place=True, may_use_engine=True)
            called = {name: _script(name) for name in job_script.script_names(job)}
            script = {job_script.NAME: job_script.render(job)}
            files |= job.in_part(script | called | entry.files(config))
        after = {"after": "".join(_awaited(jobs[0]))} if jobs[0].after else {}
        return files | {_QUEUE: _script(_QUEUE)} | after

    def preflight(self, jobs: Sequence[JobTemplate], site: Site) -> None:
        machine = self._hardware.machine
        for unit in (job.unit for job in jobs):
            if not unit.roles and (cpus := unit.resources.cpus) > machine.cpus:
                raise InputError(
                    f"the job asks for {cpus} CPUs, and {machine.name} has {machine.cpus}. "
                    f"Pass --cpus {machine.cpus}."
                )
            if _gpus(unit) > (fitting := len(self._hardware.fitting(unit))):
                names = ", ".join(gpu.name for gpu in machine.gpus) or "none"
                needs = f" The environment has {fit}." if (fit := unit.max_gpu_role.gpu_fit) else ""
                raise InputError(
                    f"the job asks for {progress.counted(_gpus(unit), 'GPU')}, and {machine.name} "
                    f"has {fitting} that fit it (it has: {names}).{needs} Change the request."
                )

    def submit(self, jobs: Sequence[JobTemplate], folder: str, site: Site) -> str:
        lines = (f"{position} {line}\n" for position, line in enumerate(self._lines(jobs)))
        self.transport.write(folder, f"{SUBMITTED}/jobs", "".join(lines).encode())
        command = scripts.call(_QUEUE, "submit", jobs[0].plan.at_once or 0)
        if (reply := submit_once.submit(self.transport, folder, command)).code:
            raise RefusedError(
                f"{self.transport.name} refused the job: {reply.cause}\n"
                "It needs util-linux's flock and setsid, and room in your home folder."
            )
        return reply.stdout.strip()

    def status(self, folder: str, handles: Sequence[JobHandle]) -> list[JobStatus] | None:
        reply = self.transport.run(folder, process.script(_script(_QUEUE), "status"))
        found = defaultdict(set)
        for word, position in map(str.split, reply.output_of(_QUEUE).splitlines()):
            found[word].add(position)
        return [_status(str(handle.position), found) for handle in handles] if found else None

    def cancel(self, folder: str, handles: Sequence[JobHandle], are_all: bool) -> None:
        # The last go first, or the end of a running job would start the next.
        positions = [str(handle.position) for handle in reversed(handles)]
        command = process.script(_script(_QUEUE), "cancel")
        self.transport.run(folder, command, positions).output_of(_QUEUE)

    def survey(self, folder: str, handle: JobHandle, resources: Resources) -> Survey:
        return Survey([replace(self._hardware.machine, memory_mib=None)])

    def exec_command(self, folder: str, handle: JobHandle) -> ExecCommand:
        return ExecCommand(process.script(f'cd "$1" && {process.BOOTSTRAP}', handle.folder))

    @cached_property
    def _hardware(self) -> Hardware:
        return Hardware.of(self.transport)

    def _lines(self, jobs: Sequence[JobTemplate]) -> Iterator[str]:
        """All tasks of a job start together, however few CPUs there are."""
        every = self._hardware.machine.cpus
        for job in jobs:
            unit = job.unit
            asked = sum(role.replicas * role.resources.cpus for role in unit.roles)
            cpus = every if unit.resources.exclusive else asked or unit.tasks * unit.resources.cpus
            fitting = [device.id for device in self._hardware.fitting(unit)]
            needs = " ".join([str(min(cpus, every)), str(_gpus(unit)), *fitting])
            for line in range(1, (len(job.names) or 1) + 1):
                yield f"{job.submitted}/{job_script.NAME} {line} {needs}"


def _awaited(job: JobTemplate) -> Iterator[str]:
    for each in job.after:
        pairs = each.pairs.items() if each.pairs else (("all", n) for n in each.units)
        for own, other in pairs:
            yield f"{own} ../{each.batch} {other} {job.units_folder}/{each.units[other]}\n"


def _gpus(unit: Unit) -> int:
    if unit.roles:
        return sum(role.replicas * role.resources.gpus for role in unit.roles)
    return unit.resources.gpus


def _status(position: str, found: dict[str, set[str]]) -> JobStatus:
    if position in found["running"]:
        return JobStatus(State.RUNNING)
    if position in found["cancelled"]:
        return JobStatus(State.CANCELLED)
    if position in found["started"]:
        return JobStatus(State.LOST)
    if not found["alive"]:
        return _QUEUE_ENDED
    return _NO_FREE_GPU if position in found["waits"] else JobStatus(State.QUEUED)


def _script(name: str) -> str:
    return scripts.text(__package__, name)
