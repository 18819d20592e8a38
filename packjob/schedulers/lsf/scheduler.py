"""LSF, through bsub, bjobs and bkill."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial

from packjob import progress
from packjob.errors import InputError
from packjob.node import protocol
from packjob.runtimes import entry
from packjob.runtimes.entry import Entry
from packjob.schedulers import nodes
from packjob.schedulers.batch import scripts, submission
from packjob.schedulers.batch.arrays import FILE
from packjob.schedulers.hosts import pipes
from packjob.schedulers.hosts.host import Door, Host
from packjob.schedulers.lsf import acceptance, arrays, job_script, survey
from packjob.schedulers.lsf.watch import Watch
from packjob.schedulers.machines import Survey
from packjob.schedulers.scheduler import SUBMITTED, Job, Sighting, Ticket
from packjob.spec.plan import Plan
from packjob.spec.resources import Resources
from packjob.spec.site import Site

_OWN_VARIABLES = ("LSB_*", protocol.REPEAT_VARIABLE, protocol.STOP_VARIABLE)
_LOGIN_VARIABLES = ("LSF_*", "LSB_*", "EGO_*")


class Lsf:
    has_nodes = True
    works_in_place = True
    takes_sif = False  # it signals all of a job's processes, also the FUSE program that serves one

    def __init__(self, host: Host) -> None:
        self._host = host
        self._watch = cache(partial(Watch, host))  # by folder

    def accept(self, plan: Plan, site: Site, runtime: str | None) -> str:
        runtime = acceptance.runtime_for(plan, site, runtime)
        if plan.priority:
            progress.say("LSF's priorities depend on the site, so `priority` is left out. Use -sp.")
        return runtime

    def render(self, jobs: Sequence[Job], site: Site) -> dict[str, str]:
        files: dict[str, str] = {}
        for job in jobs:
            script = {job_script.NAME: job_script.render(job, site.file.gpu_types)}
            own = {name: scripts.text(__package__, name) for name in job_script.called(job)}
            files |= job.in_part(script | own | entry.files(_entry(job, site)))
        return files

    def submit(self, jobs: Sequence[Job], folder: str, site: Site) -> str:
        watch, command = self._watch(folder), site.file.submit_command or ["bsub"]
        parameters = self._host.run(folder, arrays.QUESTION).stdout if jobs[0].part else ""
        lines = "".join(f"{array}\n" for array in arrays.split(jobs, arrays.largest(parameters)))
        self._host.write(folder, FILE, lines.encode())
        whole = pipes.script(scripts.text(__package__, "arrays.sh"), *command)
        return submission.submit(watch, jobs, command[0], whole, _LOGIN_VARIABLES)

    def observe(self, folder: str, tickets: Sequence[Ticket]) -> list[Sighting] | None:
        return self._watch(folder).sightings(tickets)

    def cancel(self, folder: str, tickets: Sequence[Ticket], are_all: bool) -> None:
        self._watch(folder).cancel(tickets)

    def survey(self, folder: str, ticket: Ticket, asked: Resources) -> Survey:
        call = self._watch(folder).call
        slots = call(*survey.SLOTS).answer_of(survey.SLOTS[0])
        sizes = call(*survey.SIZES).stdout
        gpus = call(*survey.GPUS).stdout if asked.gpus else ""
        limits = call(*survey.LIMITS, asked.queue).stdout if asked.queue else ""
        return Survey(survey.machines(slots, sizes, gpus, limits))

    def door(self, folder: str, ticket: Ticket) -> Door:
        raise InputError(acceptance.NO_SHELL)


def _entry(job: Job, site: Site) -> Entry:
    entered = replace(nodes.entry_of(job, site, _OWN_VARIABLES), is_in_place=True)
    if job.runtime != "docker":
        return entered
    # Nothing can be bound in the site's container, so the agent finds its files beside its scratch.
    return replace(entered, command=[protocol.PYTHON, *protocol.agent_arguments(f"../{SUBMITTED}")])
