"""Read a batch's status from bjobs, or from LSF's reports once it has forgotten the jobs."""

import re
from collections.abc import Sequence

from packjob.backends.batch import status
from packjob.backends.job_status import FailureReason, JobHandle, JobStatus, State
from packjob.backends.lsf.render import job_script
from packjob.backends.lsf.status import states
from packjob.backends.lsf.status.states import ListedJob
from packjob.errors import PackjobError
from packjob.transport import process

_IGNORED = ("LSB_BJOBS_*", "LSB_BKILL_*", "LSB_BHOSTS_*", "LSB_BQUEUES_*", "LSF_LSHOSTS_*")
_TOO_LATE = re.compile(r"already finished|No matching job|in progress|is being ")


class StatusReader(status.StatusReader):
    scheduler = "LSF"
    ignored_variables = _IGNORED

    def cancel(self, handles: Sequence[JobHandle]) -> None:
        """Cancel jobs. A running job gets only SIGTERM the first time, and a plain bkill after.

        A plain bkill sends SIGINT first, which ends most programs before they can handle SIGTERM.
        """
        self.read()
        listed = self._rows(*self.submitted_ids) if self.submitted_ids else {}
        # Cancel the last ones first, or the end of an array would let the next array start.
        rows = {
            h.position: row
            for h in reversed(handles)
            if (row := listed.get(self.ids.get(h.position, "")))
            and not states.from_queue(row).state.is_final
        }
        to_terminate = {p for p, row in rows.items() if row.stat == "RUN"} - self._cancelled
        self.record_cancelled([handle for handle in handles if handle.position in rows])
        self._kill([row.id for position, row in rows.items() if position not in to_terminate])
        self._kill([rows[position].id for position in to_terminate], "-s", "TERM")

    def _kill(self, ids: list[str], *flags: str) -> None:
        if ids:
            reply = self.call("bkill", *flags, lines=ids)
            if not all(map(_TOO_LATE.search, reply.stderr.strip().splitlines())):
                reply.output_of("bkill")

    def _rows(self, *ids: str) -> dict[str, ListedJob]:
        """Return the listed jobs by id. Without `ids`, return all jobs from this folder."""
        reply = self.call("bjobs", "-a", "-o", states.FIELDS, "-json", *ids)
        if (found := states.rows(reply.stdout + reply.stderr)) is None:
            raise UnreachableError(f"bjobs failed: {reply.cause}\nTry again later.")
        return {row.id: row for row in found if self._is_own_folder(row.folder)}

    def _environment(self) -> list[str]:
        return ["LSB_NTRIES=2"]  # while LSF is down, its commands would retry forever

    def _ids_in(self, output: str) -> list[str]:
        return re.findall(r"^\d+$", output, re.M)

    def _element_id(self, array: str, number: int) -> str:
        return f"{array}[{number + 1}]"

    def _failure_reason(self, detail: str) -> FailureReason | None:
        return states.failure_reason(detail)

    def _ids_from_folder(self) -> set[str]:
        """Leave out the jobs of earlier attempts, which had the same folder and may be listed."""
        outputs = process.script('cat attempt-*/"$1"', self.output_file)
        earlier = self.transport.run(self.folder, outputs).stdout.split()
        return {row.array for row in self._rows().values()} - {*earlier}

    def _query(self, handles: Sequence[JobHandle]) -> dict[int, JobStatus]:
        try:
            listed = self._rows(*self.submitted_ids)
        except UnreachableError:
            if self._last:  # keep waiting while the controller restarts
                return {}
            raise
        ids = {handle.position: self.ids[handle.position] for handle in handles}
        reasons = self._reported_reasons() if {*ids.values()} - listed.keys() else {}
        statuses = {
            position: states.from_queue(listed[job_id])
            if job_id in listed
            else states.from_exit_reason(reasons.get(job_id, ""))
            for position, job_id in ids.items()
        }
        return statuses | self._cancellations(
            [h for h in handles if statuses[h.position].state == State.LOST]
        )

    def _reported_reasons(self) -> dict[str, str]:
        """Return why LSF ended each job, by id, from its report files."""
        search = ["grep", "-raH", f"^{states.REASON}:", job_script.REPORTS]
        found = re.findall(r"/(\d+)\.(\d+):(.*)", self.transport.run(self.folder, search).stdout)
        return {
            job_id if index == "0" else f"{job_id}[{index}]": text for job_id, index, text in found
        }

    def _cancellations(self, ended: Sequence[JobHandle]) -> dict[int, JobStatus]:
        """Find the jobs that were cancelled by SIGTERM, which LSF reports as an ordinary exit."""
        cancelled = [handle for handle in ended if handle.position in self._cancelled]
        records = self._exit_records(cancelled) if cancelled else {}
        finished = {p for p, r in records.items() if r and r.succeeded and not r.cause}
        return dict.fromkeys({h.position for h in cancelled} - finished, JobStatus(State.CANCELLED))


class UnreachableError(PackjobError):
    """LSF is down, or too busy."""
