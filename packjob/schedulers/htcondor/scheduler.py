"""HTCondor, through its command-line tools."""

import re
import time

from packjob.errors import InputError, PackjobError
from packjob.schedulers.hosts.host import MOST_READ, NOT_FOUND, Host, Reply
from packjob.schedulers.htcondor import events, submit_file
from packjob.schedulers.htcondor.events import History
from packjob.schedulers.scheduler import SUBMITTED, Job, RefusedError, Sighting, State
from packjob.spec.plan import Plan
from packjob.spec.site import Site, path_of

# The schedd serves the whole pool, so a job that is being followed asks it seldom.
ASK_EVERY_S = 60
HELD_STATUS = "5"


class HTCondor:
    pulls_image = True

    def __init__(self, host: Host) -> None:
        self._host = host
        self._next_question = 0.0

    def accept(self, plan: Plan, site: Site, runtime: str | None) -> str:
        if runtime not in (None, "docker"):
            raise InputError(
                f'HTCondor jobs run only in the docker universe, not with "{runtime}". '
                "Use --runtime docker."
            )
        if not site.file.registry:
            where = site.document.name if site.name else f"{path_of('NAME')} and pass --site NAME"
            raise InputError(
                "the site names no registry for HTCondor's nodes to pull the image from. Put a "
                f"line like `registry: registry.example.org/you` in {where}. "
                "To run on this machine instead, pass --scheduler local."
            )
        if site.file.htcondor.gpu_attributes == "names" and not site.file.gpu_types:
            place = site.document.place("htcondor", "gpu_attributes")
            raise InputError(f"{place}: GPUs are picked by name from `gpu_types:`. Add that table.")
        if site.file.htcondor.mount_variable:
            for mount in (mount for mount in plan.mounts if "," in str(mount)):
                raise InputError(
                    f"the mount {mount} has a comma, at which the site splits. Rename it."
                )
        return "docker"

    def render(self, job: Job, site: Site) -> dict[str, str]:
        return {submit_file.NAME: submit_file.render(job, site.file.htcondor)}

    def submit(self, folder: str, site: Site) -> str:
        command = site.file.submit_command or ["condor_submit"]
        reply = self._call(folder, *command, f"{SUBMITTED}/{submit_file.NAME}")
        # A site's wrapper may print anything, or hide a failure; the log is what counts.
        printed = re.search(r"submitted to cluster (\d+)", reply.stdout)
        if history := self._history(folder):
            return history.cluster
        if printed and not reply.code:
            return printed[1]
        raise RefusedError(
            f"{command[0]} on {self._host.name} refused the job: {_told(reply)}\n"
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
                raise PackjobError(f"condor_rm failed: {_told(reply)}\nTry again later.")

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


def _told(reply: Reply) -> str:
    return " ".join((reply.stderr.strip() or reply.stdout).split()) or f"exit code {reply.code}"
