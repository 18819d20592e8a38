"""Read a batch's status from squeue, or from the logs once Slurm has forgotten the jobs."""

import os
import posixpath
import re
import shlex
from collections.abc import Mapping, Sequence

from packjob.agent.protocol import ATTEMPT_NOTICE, STDERR
from packjob.backends.batch import arrays, status
from packjob.backends.batch.arrays import Array
from packjob.backends.job_status import UNLISTED, FailureReason, JobHandle, JobStatus, State
from packjob.backends.slurm import backlog
from packjob.backends.slurm.backlog import Backlog
from packjob.backends.slurm.render import batch_script
from packjob.backends.slurm.status import states
from packjob.transport.base import Transport

_ID = re.compile(r"Submitted batch job (\d+)|^(\d+)(?:;.*)?$", re.M)
_FORGOTTEN = JobStatus(State.LOST, f"Slurm {UNLISTED}")
_CLUSTER = re.compile(r"(?:Submitted batch job \d+ on cluster |^\d+;)(\S+)", re.M)
# A job's folder may have a line break in its name.
_ROW_START = re.compile(r"\n(?=\d[^|\s]*\|)")


class StatusReader(status.StatusReader):
    scheduler = "Slurm"
    ignored_variables = ("SQUEUE_*", "SCANCEL_*", "SINFO_*", "SLURM_CLUSTERS")

    def __init__(self, transport: Transport, folder: str) -> None:
        super().__init__(transport, folder, backlog.FILES)
        self.backlog: Backlog | None = None

    def count_queued(self) -> int:
        """Count all of the user's jobs that are queued or running."""
        listing = self.call("squeue", "--me", "--noheader", "--array", "--format=%i")
        return len(listing.output_of("squeue").split())

    def start_backlog(self, command: Sequence[str]) -> None:
        self.transport.run(self.folder, ["mkdir", "-p", batch_script.LOGS])
        self.transport.write(self.folder, backlog.START, os.fsencode(shlex.join(command)))
        self.transport.run(self.folder, ["sh", backlog.START])
        self.read()

    def withdraw(self, handles: Sequence[JobHandle], are_all: bool) -> None:
        """Cancel units that have no job yet. One that gets a job all the same ends at once."""
        names = [posixpath.basename(handle.folder) for handle in handles]
        stop = f" && echo 'the run was cancelled' >>{backlog.STOPPED}" if are_all else ""
        append = ["sh", "-c", f"cat >>{backlog.WITHDRAWN}{stop}"]
        self.transport.run(self.folder, append, names).output_of("cancel")
        self.record_ended({handle.position: JobStatus(State.CANCELLED) for handle in handles})
        self.read()

    @property
    def _has_arrived(self) -> bool:
        return super()._has_arrived or self.backlog is not None

    @property
    def _status_without_job(self) -> JobStatus:
        return self.backlog.status if self.backlog else super()._status_without_job

    @property
    def _may_search(self) -> bool:
        return self.backlog is None

    def _job_ids(self, files: Mapping[str, bytes]) -> dict[int, str]:
        self.backlog = Backlog.parse(files)
        ids = super()._job_ids(files)
        if self.backlog:
            self.submitted_ids += [name.partition(";")[0] for *_, name in self.backlog.submissions]
            self.output += "".join(f"\n{name}" for *_, name in self.backlog.submissions[:1])
            ids |= self.backlog.ids(
                list(map(Array.parse, files[arrays.FILE].decode().splitlines()))
            )
        return ids

    def _refresh(self, handles: Sequence[JobHandle]) -> None:
        is_waiting = any(handle.position not in self.ids for handle in handles)
        if is_waiting and self.backlog and not self.backlog.stopped_by:
            self.transport.run(self.folder, ["sh", backlog.START])  # a reboot may have ended it
        super()._refresh(handles)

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
