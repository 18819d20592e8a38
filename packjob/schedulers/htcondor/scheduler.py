"""HTCondor, through its command-line tools."""

import re
import time
from dataclasses import replace
from pathlib import Path

from packjob import progress
from packjob.errors import InputError
from packjob.node.protocol import BAGGAGE, RETURNED_BAGGAGE
from packjob.schedulers import handover
from packjob.schedulers.hosts import pipes
from packjob.schedulers.hosts.host import BLOBS, MOST_READ, NOT_FOUND, Door, Host, Reply
from packjob.schedulers.htcondor import events, submit_file, survey, universes
from packjob.schedulers.htcondor.events import History
from packjob.schedulers.scheduler import (
    SUBMITTED,
    Job,
    RefusedError,
    Sighting,
    State,
    Survey,
    check_lone_task,
)
from packjob.spec.plan import Plan
from packjob.spec.resources import Resources
from packjob.spec.site import Site, path_of

# The schedd serves the whole pool, so a job that is being followed asks it seldom.
ASK_EVERY_S, ASK_SOON_S = 60, 10
HELD_STATUS = 5

_ATTRIBUTES = (
    *("JobStatus", "PeriodicRelease", "JobCurrentStartDate", "MemoryProvisioned", "HoldReason"),
)
_RESCUE = Path(__file__).with_name("rescue.sh")
# What one attempt sends home is an input of the next, so it has to be there from the start.
_EMPTY_BAGGAGE = f": >{BAGGAGE} && ln -sf ../{BAGGAGE} {SUBMITTED}/{RETURNED_BAGGAGE}"


class HTCondor:
    has_nodes = True
    works_in_place = False

    def __init__(self, host: Host) -> None:
        self._host = host
        self._next_question = 0.0
        self._ad: dict[str, str] = {}
        self._asked_after: tuple[State, int] | None = None

    def accept(self, plan: Plan, site: Site, runtime: str | None) -> str:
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
        if site.file.htcondor.gpu_attributes == "names" and not site.file.gpu_types:
            place = site.document.place("htcondor", "gpu_attributes")
            raise InputError(f"{place}: GPUs are picked by name from `gpu_types:`. Add that table.")
        if runtime != "isolate" and site.file.htcondor.mount_variable:
            for mount in (mount for mount in plan.mounts if "," in str(mount)):
                raise InputError(
                    f"the mount {mount} has a comma, at which the site splits. Rename it."
                )
        return runtime

    def render(self, job: Job, site: Site) -> dict[str, str]:
        universe = universes.of(job, site)
        text = submit_file.render(job, universe, site.file.htcondor)
        return {submit_file.NAME: text, **universe.files}

    def submit(self, job: Job, folder: str, site: Site) -> str:
        if site.file.htcondor.shared_filesystem and job.runtime == "isolate":
            note = f"(cd {BLOBS} && pwd -P) >{universes.BLOBS_NOTE}"
            self._host.run(f"{folder}/{SUBMITTED}", ["sh", "-c", note])
        if job.plan.restarts:
            self._host.run(folder, pipes.script(_EMPTY_BAGGAGE))
        command = site.file.submit_command or ["condor_submit"]
        reply = handover.submit(self._host, folder, [*command, f"{SUBMITTED}/{submit_file.NAME}"])
        self._check_presence(command[0], reply)
        # A site's wrapper may print anything, or hide a failure; the log is what counts.
        printed = re.search(r"submitted to cluster (\d+)", reply.stdout)
        if history := self._history(folder):
            return history.cluster
        if printed and not reply.code:
            return printed[1]
        raise RefusedError(
            f"{command[0]} on {self._host.name} refused the job: {reply.told}\n"
            "See what was sent with `packjob submit --dry-run`."
        )

    def observe(self, folder: str) -> Sighting | None:
        history = self._history(folder)
        if history is None or history.latest.state.is_final:
            return history.latest if history else None
        if self._has_left(folder, history):
            latest = (self._history(folder) or history).latest  # it may have ended just now
            gone = replace(
                latest, state=State.LOST, detail="it left the queue without a last event"
            )
            return latest if latest.state.is_final else gone
        return self._with_ad(history.latest)

    def cancel(self, folder: str) -> None:
        if history := self._history(folder):
            self._host.run(folder, pipes.script(_RESCUE.read_text(), history.cluster))
            self._tell(folder, "condor_rm", history.cluster)

    def survey(self, folder: str, asked: Resources) -> Survey:
        machines = survey.machines(self._tell(folder, *survey.question(asked.gpus > 0)))
        if (history := self._history(folder)) is None:
            return Survey(machines)
        analysis = self._tell(folder, "condor_q", "-better-analyze", history.cluster)
        return Survey(machines, survey.unmet(analysis))

    def door(self, folder: str) -> Door:
        history = self._history(folder)
        return Door(
            ["condor_ssh_to_job", history.cluster if history else "0", pipes.BOOT], "-auto-retry"
        )

    def _history(self, folder: str) -> History | None:
        log = b""
        while more := self._host.read(folder, submit_file.EVENT_LOG, len(log)):
            log += more
            if len(more) < MOST_READ:
                break
        return events.parse(log.decode(errors="replace"))

    def _has_left(self, folder: str, history: History) -> bool:
        """Asks the schedd for the job's ad after each change, and else seldom."""
        now = (history.latest.state, history.latest.starts)
        if now == self._asked_after and time.monotonic() < self._next_question:
            return False
        self._asked_after, self._next_question = now, time.monotonic() + ASK_EVERY_S
        reply = self._host.run(folder, ["condor_q", history.cluster, "-af:t", *_ATTRIBUTES])
        values = reply.stdout.strip().split("\t") if reply.code == 0 else []
        self._ad = dict(zip(_ATTRIBUTES, values, strict=False))
        return reply.code == 0 and not reply.stdout.strip()

    def _with_ad(self, seen: Sighting) -> Sighting:
        """The log does not tell that a job was submitted on hold, or is about to be released."""

        def number(name: str) -> int | None:
            return int(text) if (text := self._ad.get(name, "")).isdecimal() else None

        status = number("JobStatus")
        if status == HELD_STATUS and seen.state != State.HELD:
            seen = replace(seen, state=State.HELD, detail=self._ad.get("HoldReason"))
        is_passing = self._ad.get("PeriodicRelease") == "true" or status not in (HELD_STATUS, None)
        if seen.state == State.HELD and is_passing:
            self._next_question = min(self._next_question, time.monotonic() + ASK_SOON_S)
            seen = replace(seen, state=State.QUEUED, detail=None, trouble=None)
        return replace(
            seen, started=number("JobCurrentStartDate"), memory_mib=number("MemoryProvisioned")
        )

    def _tell(self, folder: str, *command: str) -> str:
        self._check_presence(command[0], reply := self._host.run(folder, command))
        return reply.answer_of(command[0])

    def _check_presence(self, program: str, reply: Reply) -> None:
        if reply.code == NOT_FOUND:
            raise RefusedError(
                f"there is no {program} on {self._host.name}. Check that it is an HTCondor "
                "access point with the command on PATH; a site's `ssh:` names another host."
            )
