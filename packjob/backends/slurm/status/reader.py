"""Read a batch's status from squeue, or from the logs once Slurm has forgotten the jobs."""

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
    ignored_variables = ("SQUEUE_*", "SCANCEL_*", "SINFO_*", "SLURM_CLUSTERS")

    def _environment(self) -> list[str]:
        """Select the cluster that sbatch named, if an option sent the job to another cluster."""
        return [f"SLURM_CLUSTERS={name}" for name in _CLUSTER.findall(self.output)[:1]]

    def _ids_in(self, output: str) -> list[str]:
        return ["".join(found) for found in _ID.findall(output)]

    def _element_id(self, array: str, number: int) -> str:
        return f"{array}_{number}"

    def _failure_reason(self, detail: str) -> FailureReason | None:
        return states.failure_reason(detail)

    def _query(self, handles: Sequence[JobHandle]) -> dict[int, JobStatus]:
        selection = "--me" if self.is_sweep else f"--jobs={self.ids[0]}"
        flags = ["--noheader", "--all", "--states=all", "--array", selection]
        reply = self.call("squeue", *flags, "--format=%i|%T|%r|%Z")
        if reply.code and "Invalid job id" not in reply.stderr:
            if self._last:  # keep waiting while the controller restarts
                return {}
            reply.output_of("squeue")
        # A heterogeneous job has the state of its first component.
        listed = {row[0].removesuffix("+0"): row[1:3] for row in self._own_rows(reply.stdout)}
        statuses = {
            h.position: states.from_queue(*row)
            for h in handles
            if (row := listed.get(self.ids[h.position]))
        }
        return statuses | self._from_logs(
            [handle for handle in handles if handle.position not in statuses]
        )

    def _from_logs(self, handles: Sequence[JobHandle]) -> dict[int, JobStatus]:
        if not handles:
            return {}
        # The log of a sweep's job holds only what Slurm wrote during its last start.
        notice = states.notice_pattern("[0-9]*" if self.is_sweep else self.ids[0])
        patterns = f"{notice}.*\n^packjob: {ATTEMPT_NOTICE.format('.*')}"
        search = ["grep", "-raoH", "-e", patterns, batch_script.LOGS if self.is_sweep else STDERR]
        lines = self.transport.run(self.folder, search).stdout.splitlines()
        last = {
            posixpath.basename(line.partition(":")[0]): line.partition(":")[2] for line in lines
        }
        cancelled = [handle for handle in handles if handle.position in self._cancelled]
        unfinished = {h.position for h in cancelled} - self._exit_records(cancelled).keys()

        def from_log(position: int) -> JobStatus:
            line = last.get(self.ids[position] if self.is_sweep else STDERR, "")
            if line.startswith("***"):
                return states.from_notice(line)
            return JobStatus(State.CANCELLED) if position in unfinished else _FORGOTTEN

        return {handle.position: from_log(handle.position) for handle in handles}

    def _ids_from_folder(self) -> set[str]:
        reply = self.call("squeue", "--me", "--noheader", "--all", "--format=%i|%Z")
        return {re.split(r"\D", row[0])[0] for row in self._own_rows(reply.output_of("squeue"))}

    def _own_rows(self, listing: str) -> list[list[str]]:
        rows = _ROW_START.split(listing)
        return [row.split("|") for row in rows if any(map(self._is_own_folder, row.split("\n")))]
