"""How a batch's units stand, from squeue and, once Slurm has forgotten them, from their logs."""

import posixpath
import re
from collections.abc import Sequence

from packjob.node.protocol import ATTEMPT_NOTICE, STDERR
from packjob.schedulers.batch import watch
from packjob.schedulers.scheduler import Sighting, State, Ticket, Trouble
from packjob.schedulers.slurm import batch_script, states

_ID = re.compile(r"Submitted batch job (\d+)|^(\d+)(?:;.*)?$", re.M)
_FORGOTTEN = Sighting(State.LOST, "Slurm no longer lists it")


class Watch(watch.Watch):
    scheduler = "Slurm"

    def _ids_in(self, answer: str) -> list[str]:
        return ["".join(found) for found in _ID.findall(answer)]

    def _element(self, array: str, number: int) -> str:
        return f"{array}_{number}"

    def _trouble_of(self, detail: str) -> Trouble | None:
        return states.trouble_of(detail)

    def _ask(self, tickets: Sequence[Ticket]) -> dict[int, Sighting]:
        whose = "--me" if self.is_sweep else f"--jobs={self.ids[0]}"
        reply = self.call(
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
                return {}
            reply.answer_of("squeue")
        # Of a heterogeneous job, the first component counts.
        listed = {row[0].removesuffix("+0"): row[1:3] for row in self._own_rows(reply.stdout)}
        seen = {
            t.position: states.of_queue(*row)
            for t in tickets
            if (row := listed.get(self.ids[t.position]))
        }
        return seen | self._recall([ticket for ticket in tickets if ticket.position not in seen])

    def _recall(self, tickets: Sequence[Ticket]) -> dict[int, Sighting]:
        if not tickets:
            return {}
        # The log of a sweep's job holds only what Slurm wrote during its last start.
        notice = states.notice_pattern("[0-9]*" if self.is_sweep else self.ids[0])
        patterns = f"{notice}.*\n^packjob: {ATTEMPT_NOTICE.format('.*')}"
        search = ["grep", "-raoH", "-e", patterns, batch_script.LOGS if self.is_sweep else STDERR]
        lines = self.host.run(self.folder, search).stdout.splitlines()
        last = {
            posixpath.basename(line.partition(":")[0]): line.partition(":")[2] for line in lines
        }
        cancelled = [ticket for ticket in tickets if ticket.position in self._cancelled]
        unfinished = {t.position for t in cancelled} - self._records(cancelled).keys()

        def recalled(position: int) -> Sighting:
            if (line := last.get(self.ids[position] if self.is_sweep else STDERR, "")).startswith(
                "***"
            ):
                return states.of_notice(line)
            return Sighting(State.CANCELLED) if position in unfinished else _FORGOTTEN

        return {ticket.position: recalled(ticket.position) for ticket in tickets}

    def _own_ids(self) -> set[str]:
        reply = self.call("squeue", "--me", "--noheader", "--all", "--format=%i|%Z")
        return {re.split(r"\D", row[0])[0] for row in self._own_rows(reply.answer_of("squeue"))}

    def _own_rows(self, listing: str) -> list[list[str]]:
        return [line.split("|") for line in listing.splitlines() if self._is_own(line)]
