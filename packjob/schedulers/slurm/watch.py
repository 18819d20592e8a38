"""How a batch's units stand. Slurm forgets a job minutes after its end, so the end is noted."""

import json
import posixpath
import re
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from packjob.errors import PackjobError
from packjob.node.protocol import ATTEMPT_NOTICE, EXIT_RECORD, STDERR
from packjob.schedulers.hosts.host import Host, Reply
from packjob.schedulers.scheduler import Sighting, State, Ticket
from packjob.schedulers.slurm import arrays, batch_script, states
from packjob.schedulers.slurm.arrays import Array

# In the batch's folder on the site.
ANSWER = "slurm.id"
ENDINGS = "slurm.end"
CANCELLED = "slurm.cancelled"

# The controller serves the whole cluster, so a job that is being followed asks it ever less often.
LONGEST_SILENCE_S = 60

_ID = re.compile(r"Submitted batch job (\d+)|^(\d+)(?:;.*)?$", re.M)
_FORGOTTEN = Sighting(State.LOST, "Slurm no longer lists it")
_NEVER_TAKEN = Sighting(State.LOST, "Slurm has no trace of it")


class Watch:
    def __init__(self, host: Host, folder: str, call: Callable[..., Reply]) -> None:
        self._host, self._folder, self._call = host, folder, call
        self._started = self._next_question = time.monotonic()
        self._last: dict[int, Sighting] = {}
        self.ids: dict[int, str] = {}  # by position
        self.is_sweep = False

    def read(self) -> None:
        files = self._host.read_all(self._folder, [ANSWER, ENDINGS, CANCELLED, arrays.FILE])
        self._endings: dict[str, list[str]] = json.loads(files.get(ENDINGS, "{}"))
        self._cancelled = set(map(int, files.get(CANCELLED, b"").split()))
        answer = files.get(ANSWER, b"").decode(errors="replace")
        given = ["".join(found) for found in _ID.findall(answer)]
        planned = list(map(Array.parse, files.get(arrays.FILE, b"").decode().splitlines()))
        self.is_sweep = bool(planned)
        planned, given = (planned, given) if planned else ([Array(0, 1, "", 0, 0)], given[-1:])
        is_open = (
            len(given) < len(planned) and str(planned[len(given)].position) not in self._endings
        )
        if is_open and (found := self._unanswered(given)):
            given += found
            self.write(ANSWER, "".join(f"{each}\n" for each in given))
        self.ids = {}
        for array, own in zip(planned, given, strict=False):
            self.ids |= array.ids(own)

    def sightings(self, tickets: Sequence[Ticket]) -> list[Sighting] | None:
        if not self._is_fresh(tickets):
            self.read()
            if not (self.ids or self._endings):
                return None
            self._look([t for t in tickets if str(t.position) not in self._endings])
            for position, (state, detail) in self._endings.items():
                self._last[int(position)] = Sighting(
                    State(state), detail or None, states.trouble_of(detail)
                )
        seen = [self._last.get(ticket.position, _NEVER_TAKEN) for ticket in tickets]
        if self.is_sweep:
            return [
                replace(s, job_id=self.ids.get(t.position))
                for s, t in zip(seen, tickets, strict=True)
            ]
        return seen

    def note_ended(self, ended: dict[int, Sighting]) -> None:
        self._endings |= {str(at): [seen.state, seen.detail or ""] for at, seen in ended.items()}
        self.write(ENDINGS, json.dumps(self._endings))

    def note_cancelled(self, tickets: Sequence[Ticket]) -> None:
        self._cancelled.update(ticket.position for ticket in tickets)
        self.write(CANCELLED, " ".join(map(str, self._cancelled)))
        self._next_question = 0

    def write(self, name: str, text: str) -> None:
        with suppress(PackjobError):  # a full disk must not hide the state
            self._host.write(self._folder, name, text.encode(errors="replace"))

    def _is_fresh(self, tickets: Sequence[Ticket]) -> bool:
        now = time.monotonic()
        if now < self._next_question and all(t.position in self._last for t in tickets):
            live = [t for t in tickets if not self._last[t.position].state.is_final]
            if not self._with_record(live):
                return True
        self._next_question = now + min((now - self._started) / 10, LONGEST_SILENCE_S)
        return False

    def _look(self, tickets: Sequence[Ticket]) -> None:
        if not (known := [ticket for ticket in tickets if ticket.position in self.ids]):
            return
        whose = "--me" if self.is_sweep else f"--jobs={self.ids[0]}"
        reply = self._call(
            "squeue",
            "--noheader",
            "--all",
            "--states=all",
            "--array",
            whose,
            "--format=%i|%T|%r|%Z",
        )
        if reply.code and "Invalid job id" not in reply.stderr:
            if self._last:  # a controller that restarts does not end a wait
                return
            reply.answer_of("squeue")
        # Of a heterogeneous job, the first component counts.
        listed = {row[0].removesuffix("+0"): row[1:3] for row in self._own_rows(reply.stdout)}
        seen = {
            t.position: states.of_queue(*row)
            for t in known
            if (row := listed.get(self.ids[t.position]))
        }
        seen |= self._recall([ticket for ticket in known if ticket.position not in seen])
        self._last |= seen
        if ended := {position: each for position, each in seen.items() if each.state.is_final}:
            self.note_ended(ended)

    def _recall(self, tickets: Sequence[Ticket]) -> dict[int, Sighting]:
        if not tickets:
            return {}
        # The log of a sweep's job holds only what Slurm wrote during its last start.
        notice = states.notice_pattern("[0-9]*" if self.is_sweep else self.ids[0])
        patterns = f"{notice}.*\n^packjob: {ATTEMPT_NOTICE.format('.*')}"
        search = ["grep", "-raoH", "-e", patterns, batch_script.LOGS if self.is_sweep else STDERR]
        lines = self._host.run(self._folder, search).stdout.splitlines()
        last = {
            posixpath.basename(line.partition(":")[0]): line.partition(":")[2] for line in lines
        }
        cancelled = [ticket for ticket in tickets if ticket.position in self._cancelled]
        unfinished = {t.position for t in cancelled} - self._with_record(cancelled)

        def recalled(position: int) -> Sighting:
            if (line := last.get(self.ids[position] if self.is_sweep else STDERR, "")).startswith(
                "***"
            ):
                return states.of_notice(line)
            return Sighting(State.CANCELLED) if position in unfinished else _FORGOTTEN

        return {ticket.position: recalled(ticket.position) for ticket in tickets}

    def _unanswered(self, given: list[str]) -> list[str]:
        """sbatch may be killed, or give up waiting, after the controller has taken the job."""
        reply = self._call("squeue", "--me", "--noheader", "--all", "--format=%i|%Z")
        own = {re.split(r"\D", row[0])[0] for row in self._own_rows(reply.answer_of("squeue"))}
        return sorted(own - {*given}, key=int)

    def _own_rows(self, listing: str) -> list[list[str]]:
        """By their folder, since the id of a forgotten job may be another's."""
        tail = self._folder.rpartition("runs/")[2]  # what comes before may lead through links
        return [line.split("|") for line in listing.splitlines() if line.endswith(f"/{tail}")]

    def _with_record(self, tickets: Sequence[Ticket]) -> set[int]:
        names = {f"{ticket.folder}/{EXIT_RECORD}": ticket.position for ticket in tickets}
        return {
            names[name] for name in self._host.read_all(self._folder, list(names)) if name in names
        }
