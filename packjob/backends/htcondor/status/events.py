"""A cluster's event log, which outlives its place in the queue and costs the schedd nothing."""

import re
from dataclasses import dataclass

from packjob.backends.htcondor.render.restarts import OF_DISK, OUT_OF_RESOURCES
from packjob.backends.job_status import BY_POLICY, FailureReason, State

_END = b"\n...\n"
# An event that was cut short has no last line, and the next may start in mid-line.
_HEAD = re.compile(rb" \((\d{1,18})\.(-?\d{1,18})\.\d+\) ")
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
    # Of the factory that makes a large cluster's jobs, and so of those that are not yet made.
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
# The holds of a machine's policy and of the schedd's, and the subcodes of the stock policies.
_POLICY_HOLDS = (21, 26)
_POLICY_SUBCODES = {102: FailureReason.MEMORY, 103: FailureReason.TIME, OF_DISK: FailureReason.DISK}
_POLICY_WORDS = {
    r"memory|ResidentSetSize|\bRAM\b|\bRSS\b": FailureReason.MEMORY,
    r"disk": FailureReason.DISK,
    r"(wall|run)[a-z ]{,7}time|wall.?clock|time.?limit"
    r"|JobCurrentStart|too long": FailureReason.TIME,
}
# A person's removal, or packjob's of the jobs that were cancelled before they were made.
_ASKED_FOR = re.compile(r"\(by user |via condor_rm|^packjob: |member\(ProcId")
FACTORY = -1


@dataclass(slots=True)
class JobHistory:
    """What the log tells of one job."""

    state: State = State.QUEUED
    detail: str | None = None
    hold: tuple[str | None, FailureReason | None] | None = None  # its last, until it is released
    starts: int = 0
    host: str | None = None
    peak_memory_mib: int | None = None


class EventLog:
    """Takes the log piece by piece. An event that is still being written is passed over."""

    def __init__(self) -> None:
        self.size = 0
        self.cluster: str | None = None  # None before the first whole event
        self.trails: dict[int, JobHistory] = {}  # by ProcId
        self._rest = b""

    def add(self, piece: bytes) -> None:
        self.size += len(piece)
        *events, self._rest = (self._rest + piece).split(_END)
        for event in events:
            if heads := list(_HEAD.finditer(event)):
                head = heads[-1]
                self.cluster = self.cluster or str(int(head[1]))
                trail = self.trails.setdefault(int(head[2]), JobHistory())
                _follow(trail, event[head.start() - 3 : head.start()], event[head.end() :])


def _follow(trail: JobHistory, code: bytes, text: bytes) -> None:
    if code == b"001":
        host = _HOST.search(text)
        trail.host = host[host.lastindex or 0].decode(errors="replace") if host else None
        trail.state, trail.detail, trail.peak_memory_mib = State.RUNNING, None, None
        trail.starts += 1
    elif state := _STATES.get(code):
        told = code == b"007" or state != State.QUEUED
        detail = text.partition(b"\n")[2].strip().partition(b"\n")[0] if told else b""
        trail.state, trail.detail = state, detail.decode(errors="replace") or None
        if state == State.HELD:
            trail.hold = _hold(trail.detail, text)
            trail.detail = trail.hold[0]
        elif state != State.CANCELLED:
            trail.hold = None
        elif code == b"009" and trail.detail and not _ASKED_FOR.search(trail.detail):
            # A pool also removes jobs that were held for long, and then the hold is the cause.
            held_for, trouble = trail.hold or (None, _named(trail.detail))
            trail.state, trail.detail = State.FAILED, f"{BY_POLICY} removed it: {trail.detail}"
            trail.detail += f"; it was held: {held_for}" if held_for else ""
            trail.hold = (trail.detail, trouble or FailureReason.POLICY)
        elif not trail.hold and (held := _REMOVED_AS_HELD.fullmatch(trail.detail or "")):
            trail.hold = (held[1], None)
    elif code == b"006" and (usage := _USAGE.search(text)):
        trail.peak_memory_mib = max(int(usage[1]), trail.peak_memory_mib or 0)


def _hold(reason: str | None, hold: bytes) -> tuple[str | None, FailureReason | None]:
    codes = re.search(rb"Code (\d{1,18}) Subcode (\d{1,18})", hold)
    code, subcode = map(int, codes.groups()) if codes else (0, 0)
    if code in _POLICY_HOLDS:
        trouble = _POLICY_SUBCODES.get(subcode) or _named(reason or "") or FailureReason.POLICY
        return f"{BY_POLICY} held it: {reason}", trouble
    is_of_disk = (code, subcode) == (OUT_OF_RESOURCES, OF_DISK)
    return reason, FailureReason.DISK if is_of_disk else _HOLDS.get(code)


def _named(reason: str) -> FailureReason | None:
    """The limit that a policy's reason names, unless it names several."""
    named = [trouble for words, trouble in _POLICY_WORDS.items() if re.search(words, reason, re.I)]
    return named[0] if len(named) == 1 else None
