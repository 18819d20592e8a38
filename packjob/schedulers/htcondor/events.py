"""A job's event log, which outlives the job's place in the queue and costs the schedd nothing."""

import re
from dataclasses import dataclass, replace

from packjob.schedulers.htcondor.restarts import OF_DISK, OUT_OF_RESOURCES
from packjob.schedulers.scheduler import Sighting, State, Trouble

# An event that was cut short has no last line, and the next may start in mid-line.
_HEAD = r"\d{3} \(\d+\.\d+\.\d+\) "
_EVENT = re.compile(rf"(\d{{3}}) \((\d+)\.\d+\.\d+\) ((?:(?!{_HEAD}).)*?)\n\.\.\.\n", re.S)
_STATES = {
    "000": State.QUEUED,  # submitted
    "001": State.RUNNING,
    "004": State.QUEUED,  # evicted
    "005": State.LOST,  # ended
    "007": State.QUEUED,  # its shadow failed
    "009": State.CANCELLED,
    "012": State.HELD,
    "013": State.QUEUED,  # released
    "024": State.QUEUED,  # its node could not be reached again
}
_HOLDS = {
    OUT_OF_RESOURCES: Trouble.MEMORY,
    13: Trouble.INPUT,
    32: Trouble.INPUT,
    35: Trouble.IMAGE,
    45: Trouble.IMAGE,
    46: Trouble.TIME,
    47: Trouble.TIME,
}


@dataclass(frozen=True)
class History:
    cluster: str
    latest: Sighting


def parse(log: str) -> History | None:
    """None before the first whole event. One that is still being written is passed over."""
    cluster, seen = None, Sighting(State.QUEUED)
    for code, number, text in _EVENT.findall(log):
        cluster = str(int(number))
        if code == "001":
            host = re.search(r"SlotName: \S*@(\S+)|alias=([^&>]+)", text)
            seen = Sighting(
                State.RUNNING, host=host and host[host.lastindex or 0], starts=seen.starts + 1
            )
        elif state := _STATES.get(code):
            told = code == "007" or state != State.QUEUED
            detail = text.partition("\n")[2].strip().partition("\n")[0] if told else ""
            trouble = _trouble(text) if state == State.HELD else None
            seen = replace(seen, state=state, detail=detail or None, trouble=trouble)
        elif usage := re.search(r"(\d+) +- +MemoryUsage of job", text):
            seen = replace(seen, peak_memory_mib=max(int(usage[1]), seen.peak_memory_mib or 0))
    return History(cluster, seen) if cluster else None


def _trouble(hold: str) -> Trouble | None:
    codes = re.search(r"Code (\d+) Subcode (\d+)", hold)
    code, subcode = map(int, codes.groups()) if codes else (0, 0)
    return Trouble.DISK if (code, subcode) == (OUT_OF_RESOURCES, OF_DISK) else _HOLDS.get(code)
