"""Slurm, through sbatch, squeue and scancel. It needs no accounting database."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from packjob import progress
from packjob.errors import InputError, PackjobError
from packjob.node.protocol import REPEAT_VARIABLE, STDERR
from packjob.runtimes import entry
from packjob.schedulers import handover, nodes
from packjob.schedulers.hosts import pipes
from packjob.schedulers.hosts.host import NOT_FOUND, Door, Host, Reply
from packjob.schedulers.scheduler import (
    SUBMITTED,
    Job,
    RefusedError,
    Sighting,
    State,
    Survey,
    Ticket,
    check_no_urls,
)
from packjob.schedulers.slurm import arrays, batch_script, stages, survey
from packjob.schedulers.slurm.watch import ANSWER, Watch
from packjob.spec.plan import Plan, Unit
from packjob.spec.resources import Resources
from packjob.spec.site import Site

_OWN_VARIABLES = ("SLURM_*", "SLURMD_*", "PMI_*", "PMIX_*", REPEAT_VARIABLE)
# What sbatch, srun and a site's wrappers need of the login node's.
_LOGIN_VARIABLES = (
    *("PATH", "LD_LIBRARY_PATH", "HOME", "USER", "LOGNAME", "SHELL", "LANG"),
    *("KRB5CCNAME", "MODULEPATH", "SLURM_CONF*"),
)


class Slurm:
    has_nodes = True
    works_in_place = True
    takes_sif = False  # it signals all of a job's processes, also the FUSE program that serves one

    def __init__(self, host: Host) -> None:
        self._host = host
        self._watches: dict[str, Watch] = {}

    def accept(self, plan: Plan, site: Site, runtime: str | None) -> str:
        if runtime == "docker":
            raise InputError("Slurm's nodes offer no Docker. Use --runtime isolate or apptainer.")
        check_no_urls(plan, "Slurm")
        for unit in plan.units:
            _check(unit, site)
        if (plan.priority or 0) > 0:
            progress.say("Slurm lets you only lower a job's priority, so `priority` is left out.")
        return runtime or "isolate"

    def render(self, jobs: Sequence[Job], site: Site) -> dict[str, str]:
        files: dict[str, str] = {}
        for job in jobs:
            entered = replace(
                nodes.entry_of(job, site, _OWN_VARIABLES),
                options=job.unit.slurm.stage("isolate").options,
                is_in_place=True,
            )
            script = {batch_script.NAME: batch_script.render(job, site.file.gpu_types)}
            own = {name: _script(name) for name in stages.scripts(job)}
            files |= job.in_part(script | own | entry.files(entered))
        return files

    def submit(self, jobs: Sequence[Job], folder: str, site: Site) -> str:
        first, watch = jobs[0], self._watch(folder)
        command = [
            *first.unit.slurm.stage("sbatch").wrap,
            *(site.file.submit_command or ["sbatch"]),
        ]
        whole = [*command, f"{SUBMITTED}/{batch_script.NAME}"]
        if first.part:
            most = arrays.largest(self._host.run(folder, arrays.QUESTION).stdout)
            lines = "".join(f"{array}\n" for array in arrays.split(jobs, most))
            self._host.write(folder, arrays.FILE, lines.encode())
            whole = pipes.script(_script("arrays.sh"), *command)
        kept = " ".join([*_LOGIN_VARIABLES, *entry.PROXIES, *first.plan.pass_env])
        # The answer stays on the site, so that a broken connection loses no job.
        reply = handover.submit(
            self._host, folder, pipes.script(_script("submit.sh"), ANSWER, kept, *whole)
        )
        if reply.code == NOT_FOUND:
            raise RefusedError(self._absence(command[0]))
        try:
            watch.read()
        except PackjobError:
            raise PackjobError(
                f"{command[0]} on {self._host.name} gave no job id: {reply.told}\nSlurm does not "
                "answer, and may have taken the job. Ask later with `packjob status`."
            ) from None
        taken, total = len(watch.ids), sum(len(job.names) for job in jobs) or 1
        if taken == total:
            return watch.ids[0].partition("_")[0]
        refusal = f"{command[0]} on {self._host.name} refused the job: {reply.told}"
        remedy = "See what was sent with `packjob submit --dry-run`."
        if taken:
            remedy = f"It took {taken} of {total} units. `packjob retry` submits the others."
        watch.write(STDERR, f"packjob: {refusal}\n{remedy}\n")
        watch.note_ended(dict.fromkeys(range(taken, total), Sighting(State.FAILED, refusal)))
        raise PackjobError(f"{refusal}\n{remedy}")

    def observe(self, folder: str, tickets: Sequence[Ticket]) -> list[Sighting] | None:
        return self._watch(folder).sightings(tickets)

    def cancel(self, folder: str, tickets: Sequence[Ticket], are_all: bool) -> None:
        (watch := self._watch(folder)).read()
        ids = [watch.ids[ticket.position] for ticket in tickets if ticket.position in watch.ids]
        # The last go first, or the end of an array would let the next one start.
        chosen = dict.fromkeys(
            each.partition("_")[0] if are_all else each for each in reversed(ids)
        )
        if chosen:
            self._host.run(folder, ["xargs", "scancel"], list(chosen)).answer_of("scancel")
            watch.note_cancelled(tickets)

    def survey(self, folder: str, ticket: Ticket, asked: Resources) -> Survey:
        told = self._call(folder, *survey.QUESTION).answer_of(survey.QUESTION[0])
        return Survey(survey.machines(told, asked.queue))

    def door(self, folder: str, ticket: Ticket) -> Door:
        (watch := self._watch(folder)).read()
        step = ["--overlap", "--nodes=1", "--ntasks=1", "--unbuffered", "--quiet"]
        return Door(
            ["srun", f"--jobid={watch.ids.get(ticket.position)}", *step, "sh", "-c", pipes.BOOT]
        )

    def _watch(self, folder: str) -> Watch:
        return self._watches.setdefault(
            folder, Watch(self._host, folder, partial(self._call, folder))
        )

    def _call(self, folder: str, *command: str) -> Reply:
        if (reply := self._host.run(folder, command)).code == NOT_FOUND:
            raise PackjobError(self._absence(command[0]))
        return reply

    def _absence(self, program: str) -> str:
        return (
            f"there is no {program} on {self._host.name}. Check that it is a Slurm login node "
            "with the command on PATH; a site's `ssh:` names another host."
        )


def _script(name: str) -> str:
    return Path(__file__).with_name(name).read_text()


def _check(unit: Unit, site: Site) -> None:
    stage, requests = unit.slurm.stage, (each.resources for each in unit.askers)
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
