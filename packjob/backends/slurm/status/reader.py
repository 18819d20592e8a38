"""How a batch's units stand, from squeue and, once Slurm has forgotten them, from their logs."""

import posixpath
import re
from collections.abc import Sequence

from packjob.agent.protocol import ATTEMPT_NOTICE, STDERR
from packjob.backends.batch import status
from packjob.backends.job_status import UNLISTED, FailureReason, JobHandle, JobStatus, State
from packjob.backends.slurm.render import batch_script
from packjob.backends.slurm.status import states

_ID = re.compile(r"Submitted batch job (\d+)|^(\d+)(?:;.*)?$", re.M)
_FORGOTTEN = JobStatus(State.LOST, f"Slurm {UNLISTED}")
_CLUSTER = re.compile(r"(?:Submitted batch job \d+ on cluster |^\d+;)(\S+)", re.M)
# A job's folder may have a line break in its name.
_ROW_START = re.compile(r"\n(?=\d[^|\s]*\|)")


class StatusReader(status.StatusReader):
    scheduler = "Slurm"
    filters = ("SQUEUE_*", "SCANCEL_*", "SINFO_*", "SLURM_CLUSTERS")

    def _settings(self) -> list[str]:
        """sbatch names the cluster if an option sent the job to another than the login node's."""
        return [f"SLURM_CLUSTERS={name}" for name in _CLUSTER.findall(self.answer)[:1]]

    def _ids_in(self, answer: str) -> list[str]:
        return ["".join(found) for found in _ID.findall(answer)]

    def _element(self, array: str, number: int) -> str:
        return f"{array}_{number}"

    def _trouble_of(self, detail: str) -> FailureReason | None:
        return states.trouble_of(detail)

    def _ask(self, tickets: Sequence[JobHandle]) -> dict[int, JobStatus]:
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
            reply.output_of("squeue")
        # Of a heterogeneous job, the first component counts.
        listed = {row[0].removesuffix("+0"): row[1:3] for row in self._own_rows(reply.stdout)}
        seen = {
            t.position: states.of_queue(*row)
            for t in tickets
            if (row := listed.get(self.ids[t.position]))
        }
        return seen | self._recall([ticket for ticket in tickets if ticket.position not in seen])

    def _recall(self, tickets: Sequence[JobHandle]) -> dict[int, JobStatus]:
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

        def recalled(position: int) -> JobStatus:
            if (line := last.get(self.ids[position] if self.is_sweep else STDERR, "")).startswith(
                "***"
            ):
                return states.of_notice(line)
            return JobStatus(State.CANCELLED) if position in unfinished else _FORGOTTEN

        return {ticket.position: recalled(ticket.position) for ticket in tickets}

    def _own_ids(self) -> set[str]:
        reply = self.call("squeue", "--me", "--noheader", "--all", "--format=%i|%Z")
        return {re.split(r"\D", row[0])[0] for row in self._own_rows(reply.output_of("squeue"))}

    def _own_rows(self, listing: str) -> list[list[str]]:
        rows = _ROW_START.split(listing)
        return [row.split("|") for row in rows if any(map(self._is_own, row.split("\n")))]
