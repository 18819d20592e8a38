"""How a batch's units stand, from bjobs and, once LSF has forgotten them, from its reports."""

import re
from collections.abc import Sequence

from packjob.backends.batch import status
from packjob.backends.job_status import FailureReason, JobHandle, JobStatus, State
from packjob.backends.lsf.render import job_script
from packjob.backends.lsf.status import states
from packjob.backends.lsf.status.states import Row
from packjob.errors import PackjobError
from packjob.transport import process

_TOO_LATE = re.compile(r"already finished|No matching job|in progress|is being ")


class StatusReader(status.StatusReader):
    scheduler = "LSF"
    filters = ("LSB_BJOBS_*", "LSB_BKILL_*", "LSB_BHOSTS_*", "LSB_BQUEUES_*", "LSF_LSHOSTS_*")

    def cancel(self, tickets: Sequence[JobHandle]) -> None:
        """bkill's own SIGINT would end most programs before their handler of SIGTERM could run.

        So a running job gets only SIGTERM, unless it has had that before.
        """
        self.read()
        listed = self._rows(*self.given) if self.given else {}
        # The last go first, or the end of an array would let the next one start.
        rows = {
            t.position: row
            for t in reversed(tickets)
            if (row := listed.get(self.ids.get(t.position, "")))
            and not states.of_queue(row).state.is_final
        }
        gently = {at for at, row in rows.items() if row.stat == "RUN"} - self._cancelled
        self.note_cancelled([ticket for ticket in tickets if ticket.position in rows])
        self._kill([row.id for at, row in rows.items() if at not in gently])
        self._kill([rows[at].id for at in gently], "-s", "TERM")

    def _kill(self, ids: list[str], *flags: str) -> None:
        if ids:
            reply = self.call("bkill", *flags, lines=ids)
            if not all(map(_TOO_LATE.search, reply.stderr.strip().splitlines())):
                reply.output_of("bkill")

    def _rows(self, *ids: str) -> dict[str, Row]:
        """By id. With none given, of all the jobs from this folder."""
        reply = self.call("bjobs", "-a", "-o", states.FIELDS, "-json", *ids)
        if (found := states.rows(reply.stdout + reply.stderr)) is None:
            raise UnansweredError(f"bjobs failed: {reply.cause}\nTry again later.")
        return {row.id: row for row in found if self._is_own(row.folder)}

    def _settings(self) -> list[str]:
        return ["LSB_NTRIES=2"]  # while LSF is down, its commands would try for ever

    def _ids_in(self, answer: str) -> list[str]:
        return re.findall(r"^\d+$", answer, re.M)

    def _element(self, array: str, number: int) -> str:
        return f"{array}[{number + 1}]"

    def _trouble_of(self, detail: str) -> FailureReason | None:
        return states.trouble_of(detail)

    def _own_ids(self) -> set[str]:
        """An earlier attempt had the same folder, and may be listed still."""
        answers = process.script('cat attempt-*/"$1"', self.answer_file)
        earlier = self.host.run(self.folder, answers).stdout.split()
        return {row.array for row in self._rows().values()} - {*earlier}

    def _ask(self, tickets: Sequence[JobHandle]) -> dict[int, JobStatus]:
        try:
            listed = self._rows(*self.given)
        except UnansweredError:
            if self._last:  # a controller that restarts does not end a wait
                return {}
            raise
        ids = {ticket.position: self.ids[ticket.position] for ticket in tickets}
        reasons = self._reported() if {*ids.values()} - listed.keys() else {}
        seen = {
            at: states.of_queue(listed[own])
            if own in listed
            else states.of_ending(reasons.get(own, ""))
            for at, own in ids.items()
        }
        return seen | self._cancellations(
            [t for t in tickets if seen[t.position].state == State.LOST]
        )

    def _reported(self) -> dict[str, str]:
        """Why LSF ended each job, by id."""
        search = ["grep", "-raH", f"^{states.REASON}:", job_script.REPORTS]
        found = re.findall(r"/(\d+)\.(\d+):(.*)", self.host.run(self.folder, search).stdout)
        return {own if index == "0" else f"{own}[{index}]": told for own, index, told in found}

    def _cancellations(self, ended: Sequence[JobHandle]) -> dict[int, JobStatus]:
        """To LSF, a job that was sent SIGTERM has ended by itself."""
        told = [ticket for ticket in ended if ticket.position in self._cancelled]
        records = self._records(told) if told else {}
        finished = {at for at, own in records.items() if own and own.succeeded and not own.cause}
        return dict.fromkeys({t.position for t in told} - finished, JobStatus(State.CANCELLED))


class UnansweredError(PackjobError):
    """LSF is down, or too busy."""
