"""HTCondor, through its command-line tools."""

import re
import time

from packjob import progress
from packjob.errors import InputError, PackjobError
from packjob.schedulers.hosts.host import BLOBS, MOST_READ, NOT_FOUND, Host, Reply
from packjob.schedulers.htcondor import events, submit_file, universes
from packjob.schedulers.htcondor.events import History
from packjob.schedulers.scheduler import (
    SUBMITTED,
    Job,
    RefusedError,
    Sighting,
    State,
    check_lone_task,
)
from packjob.spec.plan import Plan
from packjob.spec.site import Site, path_of

# The schedd serves the whole pool, so a job that is being followed asks it seldom.
ASK_EVERY_S = 60
HELD_STATUS = "5"


class HTCondor:
    has_nodes = True

    def __init__(self, host: Host) -> None:
        self._host = host
        self._next_question = 0.0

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
        if runtime == "apptainer" or (runtime == "docker" and site.file.htcondor.mount_variable):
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
        command = site.file.submit_command or ["condor_submit"]
        reply = self._call(folder, *command, f"{SUBMITTED}/{submit_file.NAME}")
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

    def observe(self, folder: str) -> Sighting:
        history = self._history(folder)
        if history is None:
            return Sighting(State.LOST, f"it has no {submit_file.EVENT_LOG} on {self._host.name}")
        if not history.latest.state.is_final and (unlogged := self._ask_queue(folder, history)):
            latest = (self._history(folder) or history).latest  # it may have ended just now
            return latest if latest.state.is_final else unlogged
        return history.latest

    def cancel(self, folder: str) -> None:
        if history := self._history(folder):
            reply = self._call(folder, "condor_rm", history.cluster)
            if reply.code:
                raise PackjobError(f"condor_rm failed: {reply.told}\nTry again later.")

    def _history(self, folder: str) -> History | None:
        log = b""
        while more := self._host.read(folder, submit_file.EVENT_LOG, len(log)):
            log += more
            if len(more) < MOST_READ:
                break
        return events.parse(log.decode(errors="replace"))

    def _ask_queue(self, folder: str, history: History) -> Sighting | None:
        """What the log may never tell: that the job is gone, or was submitted on hold."""
        if time.monotonic() < self._next_question:
            return None
        self._next_question = time.monotonic() + ASK_EVERY_S
        question = ["condor_q", history.cluster, "-af", "JobStatus", "HoldReason"]
        reply = self._host.run(folder, question)
        status, _, reason = reply.stdout.strip().partition(" ")
        if reply.code == 0 and not status:
            return Sighting(State.LOST, "it left the queue without a last event")
        return Sighting(State.HELD, reason) if status == HELD_STATUS else None

    def _call(self, folder: str, *command: str) -> Reply:
        reply = self._host.run(folder, command)
        if reply.code == NOT_FOUND:
            raise RefusedError(
                f"there is no {command[0]} on {self._host.name}. Check that it is an HTCondor "
                "access point with the command on PATH; a site's `ssh:` names another host."
            )
        return reply
