"""Slurm, through sbatch, squeue and scancel. It needs no accounting database."""

import posixpath
import re
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from packjob import progress
from packjob.errors import InputError, PackjobError
from packjob.node.protocol import ATTEMPT_NOTICE, EXIT_RECORD, REPEAT_VARIABLE, STDERR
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
    check_no_urls,
)
from packjob.schedulers.slurm import batch_script, stages, states, survey
from packjob.spec.plan import Plan, Unit
from packjob.spec.resources import Resources
from packjob.spec.site import Site

# In the run's folder on the site. Slurm forgets a job five minutes after its end.
ANSWER = "slurm.id"
ENDING = "slurm.end"
CANCELLED = "slurm.cancelled"

# The controller serves the whole cluster, so a job that is being followed asks it ever less often.
LONGEST_SILENCE_S = 60

_OWN_VARIABLES = ("SLURM_*", "SLURMD_*", "PMI_*", "PMIX_*", REPEAT_VARIABLE)
# What sbatch, srun and a site's wrappers need of the login node's.
_LOGIN_VARIABLES = (
    *("PATH", "LD_LIBRARY_PATH", "HOME", "USER", "LOGNAME", "SHELL", "LANG"),
    *("KRB5CCNAME", "MODULEPATH", "SLURM_CONF*"),
)


class Slurm:
    has_nodes = True
    works_in_place = True

    def __init__(self, host: Host) -> None:
        self._host = host
        self._started = self._next_question = time.monotonic()
        self._last: Sighting | None = None

    def accept(self, plan: Plan, site: Site, runtime: str | None) -> str:
        if runtime == "docker":
            raise InputError("Slurm's nodes offer no Docker. Use --runtime isolate or apptainer.")
        check_no_urls(plan, "Slurm")
        for unit in plan.units:
            _check(unit, site)
        if (plan.priority or 0) > 0:
            progress.say("Slurm lets you only lower a job's priority, so `priority` is left out.")
        return runtime or "isolate"

    def render(self, job: Job, site: Site) -> dict[str, str]:
        entered = replace(
            nodes.entry_of(job, site, _OWN_VARIABLES),
            options=job.unit.slurm.stage("isolate").options,
            is_in_place=True,
        )
        return {
            batch_script.NAME: batch_script.render(job, site.file.gpu_types),
            **{name: _script(name) for name in stages.SCRIPTS},
            **entry.files(entered),
        }

    def submit(self, job: Job, folder: str, site: Site) -> str:
        command = [*job.unit.slurm.stage("sbatch").wrap, *(site.file.submit_command or ["sbatch"])]
        kept = " ".join([*_LOGIN_VARIABLES, *entry.PROXIES, *job.plan.pass_env])
        # The answer stays on the site, so that a broken connection loses no job.
        sparing = pipes.script(_script("submit.sh"), ANSWER, kept, *command)
        reply = handover.submit(self._host, folder, [*sparing, f"{SUBMITTED}/{batch_script.NAME}"])
        if reply.code == NOT_FOUND:
            raise RefusedError(self._absence(command[0]))
        try:
            if job_id := self._job_id(folder):
                return job_id
        except PackjobError:
            raise PackjobError(
                f"{command[0]} on {self._host.name} gave no job id: {reply.told}\nSlurm does not "
                "answer, and may have taken the job. Ask later with `packjob status`."
            ) from None
        refusal = f"{command[0]} on {self._host.name} refused the job: {reply.told}"
        remedy = "See what was sent with `packjob submit --dry-run`."
        self._write(folder, STDERR, f"packjob: {refusal}\n{remedy}\n")
        self._write(folder, ENDING, f"{State.FAILED} {refusal}")
        raise PackjobError(f"{refusal}\n{remedy}")

    def observe(self, folder: str) -> Sighting | None:
        now = time.monotonic()
        if self._last and now < self._next_question and not self._host.read(folder, EXIT_RECORD):
            return self._last
        self._next_question = now + min((now - self._started) / 10, LONGEST_SILENCE_S)
        state, _, detail = self._host.read(folder, ENDING).decode(errors="replace").partition(" ")
        if state in tuple(State):
            return Sighting(State(state), detail or None, states.trouble_of(detail))
        if (job_id := self._job_id(folder)) is None:
            return None
        self._last = self._ask_queue(folder, job_id) or self._recall(folder, job_id)
        if self._last.state.is_final:
            self._write(folder, ENDING, f"{self._last.state} {self._last.detail or ''}")
        return self._last

    def cancel(self, folder: str) -> None:
        if job_id := self._job_id(folder):
            self._tell(folder, "scancel", job_id)
            self._write(folder, CANCELLED, job_id)
            self._next_question = 0

    def survey(self, folder: str, asked: Resources) -> Survey:
        return Survey(survey.machines(self._tell(folder, *survey.QUESTION), asked.queue))

    def door(self, folder: str) -> Door:
        step = ["--overlap", "--nodes=1", "--ntasks=1", "--unbuffered", "--quiet"]
        return Door(["srun", f"--jobid={self._job_id(folder)}", *step, "sh", "-c", pipes.BOOT])

    def _job_id(self, folder: str) -> str | None:
        answer = self._host.read(folder, ANSWER).decode(errors="replace")
        if found := re.findall(r"Submitted batch job (\d+)|^(\d+)(?:;.*)?$", answer, re.M):
            return "".join(found[-1])
        # sbatch may be killed, or give up waiting, after the controller has taken the job.
        own = self._tell(folder, "squeue", "--me", "--noheader", "--all", "--format=%i|%Z")
        for line in own.splitlines():
            if line.endswith(f"/{posixpath.basename(folder)}"):
                self._write(folder, ANSWER, job_id := line.partition("|")[0])
                return job_id
        return None

    def _ask_queue(self, folder: str, job_id: str) -> Sighting | None:
        """None if Slurm has forgotten the job. Its id may by then be another's."""
        question = ["--noheader", "--all", "--states=all", f"--jobs={job_id}", "--format=%T|%r|%Z"]
        reply = self._call(folder, "squeue", *question)
        if reply.code and "Invalid job id" not in reply.stderr:
            if self._last:  # a controller that restarts does not end a wait
                return self._last
            raise PackjobError(f"squeue failed: {reply.told}\nTry again later.")
        for line in reply.stdout.splitlines():
            if line.endswith(f"/{posixpath.basename(folder)}"):
                return states.of_queue(*line.split("|")[:2])
        return None

    def _recall(self, folder: str, job_id: str) -> Sighting:
        patterns = [
            f"{states.notice_pattern(job_id)}.*",
            f"^packjob: {ATTEMPT_NOTICE}".format(".*"),
        ]
        search = ["grep", "-a", "-o", "-e", "\n".join(patterns), STDERR]
        last = self._host.run(folder, search).stdout.splitlines()[-1:]
        if last and last[0].startswith("***"):  # and no later attempt has started
            return states.of_notice(last[0])
        if self._host.read(folder, CANCELLED) and not self._host.read(folder, EXIT_RECORD):
            return Sighting(State.CANCELLED)
        return Sighting(State.LOST, "Slurm no longer lists it")

    def _write(self, folder: str, name: str, text: str) -> None:
        with suppress(PackjobError):  # a full disk must not hide the state
            self._host.write(folder, name, text.encode(errors="replace"))

    def _tell(self, folder: str, *command: str) -> str:
        return self._call(folder, *command).answer_of(command[0])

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
    asked, stage = unit.resources, unit.slurm.stage
    if asked.gpus and (asked.gpu_memory_mib or asked.gpu_capability) and not site.file.gpu_types:
        raise InputError(
            "Slurm cannot be asked for a GPU's memory or capability. Ask with --gpu-type instead, "
            "or describe the site's GPUs under `gpu_types:` in its file."
        )
    for name, count, thing in (("srun", asked.tasks, "task"), ("repeat", unit.repeat, "repeat")):
        if stage(name).skip and count > 1:
            raise InputError(
                f"slurm.stages.{name}: it is left out, but the job has {count} {thing}s. "
                f"Set `skip: false` in packjob.yaml, or ask for one {thing}."
            )
