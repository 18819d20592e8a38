"""Read the status of a step's batch, whose jobs DAGMan submits one by one."""

from packjob.backends.htcondor.render.dag import DAGMAN_LOG
from packjob.backends.htcondor.status.events import EventLog, JobHistory
from packjob.backends.htcondor.status.reader import StatusReader
from packjob.backends.job_status import UNLISTED, State
from packjob.transport import process
from packjob.transport.base import Transport

# Prints the last error in DAGMan's own output, which lies beside its event log.
_LAST_ERROR = (
    f'log=$(readlink {DAGMAN_LOG}) && grep -a ERROR "${{log%log}}out" | '
    "grep -av 'attempt failed\\|failed after\\|ERROR: the following' | tail -n 1 | cut -d ' ' -f 3-"
)


class NodeReader(StatusReader):
    def __init__(self, transport: Transport, folder: str) -> None:
        super().__init__(transport, folder)
        self._dagman_log = EventLog()
        self._error: str | None = None

    @property
    def cluster(self) -> str | None:
        """The id of the DAGMan job."""
        return self._dagman_log.cluster

    def read_log(self) -> EventLog:
        """DAGMan's log comes first. Once it has ended there, the other log has all of its nodes."""
        for chunk in self._transport.stream(self._folder, DAGMAN_LOG, self._dagman_log.size):
            self._dagman_log.add(chunk)
        return super().read_log()

    def _history_of(self, proc: int) -> JobHistory:
        logged = self._log.jobs.get(proc)
        has_no_start = not logged or (logged.state == State.LOST and not logged.starts)
        if proc in self._cancelled_early and has_no_start:
            return JobHistory(State.CANCELLED)
        return logged or self._without_job()

    def _without_job(self) -> JobHistory:
        dagman = self._dagman_log.jobs[0]
        if dagman.state == State.RUNNING:
            return JobHistory()
        if dagman.state != State.LOST:
            return JobHistory(dagman.state, dagman.detail and f"DAGMan: {dagman.detail}")
        if self._error is None:
            self._error = self._transport.run(self._folder, process.script(_LAST_ERROR)).stdout
        cause = self._error.strip() or f"HTCondor {UNLISTED}"
        return JobHistory(State.FAILED, f"DAGMan ended without submitting it: {cause}")

    def _selection(self) -> list[str]:
        return ["-constraint", f"DAGManJobId == {self.cluster} || ClusterId == {self.cluster}"]

    def _note_missing(self, missing: list[int], clusters: set[str]) -> None:
        super()._note_missing(missing, clusters)
        if self.cluster not in clusters:
            self.read_log()  # it may have ended just now
            if not (dagman := self._dagman_log.jobs[0]).state.is_final:
                dagman.state = State.LOST
