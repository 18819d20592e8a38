"""Parse a cluster's event log, which outlasts the queue and puts no load on the schedd."""

import re
from dataclasses import dataclass

from packjob.backends.htcondor.render import restarts
from packjob.backends.htcondor.render.restarts import DISK_SUBCODE, OUT_OF_RESOURCES
from packjob.backends.job_status import BY_POLICY, FailureReason, State

_END = b"\n...\n"
# An event that was cut short has no last line, and the next may start in mid-line.
_HEAD = re.compile(rb" \((\d{1,18})\.(-?\d{1,18})\.\d+\) ")
_NODE = re.compile(rb"^ +DAG Node: batch-\S+_(\d{1,18})$", re.M)
_HOST = re.compile(rb"SlotName: \S*@(\S+)|alias=([^&>]+)")
_USAGE = re.compile(rb"\t(\d{1,18}) +- +MemoryUsage of job")
_REMOVED_AS_HELD = re.compile(r"packjob: held: (.*) \(by user [^()]*\)")  # by coordinator.sh
_STATES = {
    b"000": State.QUEUED,  # submitted
    b"004": State.QUEUED,  # evicted
    b"005": State.LOST,  # ended
    b"007": State.QUEUED,  # its shadow failed
    b"009": State.CANCELLED,
    b"012": State.HELD,
    b"013": State.QUEUED,  # released
    b"024": State.QUEUED,  # its node could not be reached again
    # These are events of a large cluster's job factory, and apply to the jobs not yet made.
    b"036": State.CANCELLED,
    b"037": State.HELD,
    b"038": State.QUEUED,
}
_HOLDS = {
    OUT_OF_RESOURCES: FailureReason.MEMORY,
    13: FailureReason.INPUT,
    32: FailureReason.INPUT,
    35: FailureReason.IMAGE,
    45: FailureReason.IMAGE,
    46: FailureReason.TIME,
    47: FailureReason.TIME,
}
# The subcodes of the stock policies.
_POLICY_SUBCODES = {
    restarts.MEMORY_SUBCODE: FailureReason.MEMORY,
    103: FailureReason.TIME,
    DISK_SUBCODE: FailureReason.DISK,
}
_POLICY_WORDS = {
    r"memory|ResidentSetSize|\bRAM\b|\bRSS\b": FailureReason.MEMORY,
    r"disk": FailureReason.DISK,
    r"(wall|run)[a-z ]{,7}time|wall.?clock|time.?limit"
    r"|JobCurrentStart|too long": FailureReason.TIME,
}
# A removal by a person or by packjob, also of jobs that were cancelled before they were made, and
# of those that went with their DAGMan job.
_REQUESTED_REMOVAL = re.compile(
    r"\(by user |via condor_rm|^packjob: |member\(ProcId|OtherJobRemoveRequirements"
)
FACTORY = -1  # the ProcId of the job factory's events


@dataclass(slots=True)
class JobHistory:
    """The state of one job according to the log."""

    state: State = State.QUEUED
    detail: str | None = None
    hold: tuple[str | None, FailureReason | None] | None = None  # the last one, until a release
    starts: int = 0
    host: str | None = None
    peak_memory_mib: int | None = None


class EventLog:
    """Parses the log in chunks. An event that is still being written waits for the next chunk."""

    def __init__(self) -> None:
        self.size = 0
        self.cluster: str | None = None  # None before the first whole event
        self.jobs: dict[int, JobHistory] = {}  # by ProcId
        self.nodes: dict[str, int] = {}  # in a DAG, each cluster's position, which stands for it
        self._clusters: dict[int, str] = {}
        self._rest = b""

    def job_id(self, proc: int) -> str | None:
        if self.nodes or not self.cluster:
            return f"{self._clusters[proc]}.0" if proc in self._clusters else None
        return f"{self.cluster}.{proc}"

    def add(self, chunk: bytes) -> None:
        self.size += len(chunk)
        *events, self._rest = (self._rest + chunk).split(_END)
        for event in events:
            if heads := list(_HEAD.finditer(event)):
                head = heads[-1]
                cluster = str(int(head[1]))
                self.cluster = self.cluster or cluster
                if node := _NODE.search(event, head.end()):
                    self.nodes[cluster], self._clusters[int(node[1])] = int(node[1]), cluster
                history = self.jobs.setdefault(self.nodes.get(cluster, int(head[2])), JobHistory())
                _apply_event(history, event[head.start() - 3 : head.start()], event[head.end() :])


def _apply_event(history: JobHistory, code: bytes, text: bytes) -> None:
    if code == b"001":
        host = _HOST.search(text)
        history.host = host[host.lastindex or 0].decode(errors="replace") if host else None
        history.state, history.detail, history.peak_memory_mib = State.RUNNING, None, None
        history.starts += 1
    elif state := _STATES.get(code):
        has_reason = code == b"007" or state != State.QUEUED
        detail = text.partition(b"\n")[2].strip().partition(b"\n")[0] if has_reason else b""
        history.state, history.detail = state, detail.decode(errors="replace") or None
        if state == State.HELD:
            history.hold = _hold(history.detail, text)
            history.detail = history.hold[0]
        elif state != State.CANCELLED:
            history.hold = None
        elif code == b"009" and history.detail and not _REQUESTED_REMOVAL.search(history.detail):
            # A pool also removes jobs that were held for long, and then the hold is the cause.
            held_for, failure = history.hold or (None, _limit_named_in(history.detail))
            history.state, history.detail = (
                State.FAILED,
                f"{BY_POLICY} removed it: {history.detail}",
            )
            history.detail += f"; it was held: {held_for}" if held_for else ""
            history.hold = (history.detail, failure or FailureReason.POLICY)
        elif not history.hold and (held := _REMOVED_AS_HELD.fullmatch(history.detail or "")):
            history.hold = (held[1], None)
    elif code == b"006" and (usage := _USAGE.search(text)):
        history.peak_memory_mib = max(int(usage[1]), history.peak_memory_mib or 0)


def _hold(reason: str | None, hold: bytes) -> tuple[str | None, FailureReason | None]:
    codes = re.search(rb"Code (\d{1,18}) Subcode (\d{1,18})", hold)
    code, subcode = map(int, codes.groups()) if codes else (0, 0)
    if code in restarts.POLICY_HOLDS:
        failure = (
            _POLICY_SUBCODES.get(subcode) or _limit_named_in(reason or "") or FailureReason.POLICY
        )
        return f"{BY_POLICY} held it: {reason}", failure
    is_for_disk = (code, subcode) == (OUT_OF_RESOURCES, DISK_SUBCODE)
    return reason, FailureReason.DISK if is_for_disk else _HOLDS.get(code)


def _limit_named_in(reason: str) -> FailureReason | None:
    """Return the limit that a policy's reason mentions, unless it mentions several."""
    named = [failure for words, failure in _POLICY_WORDS.items() if re.search(words, reason, re.I)]
    return named[0] if len(named) == 1 else None
