"""A job's event log, which outlives the job's place in the queue and costs the schedd nothing."""

import re
from dataclasses import dataclass

from packjob.schedulers.scheduler import Sighting, State

_EVENT = re.compile(r"^(\d{3}) \((\d+)\.\d+\.\d+\) .*\n((?:(?!\d{3} \().*\n)*?)\.\.\.\n", re.M)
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


@dataclass(frozen=True)
class History:
    cluster: str
    latest: Sighting


def parse(log: str) -> History | None:
    """None before the first whole event. One that is still being written is passed over."""
    history = None
    for code, cluster, details in _EVENT.findall(log):
        if state := _STATES.get(code):
            told = state in (State.LOST, State.CANCELLED, State.HELD)
            detail = details.strip().partition("\n")[0] if told else ""
            history = History(str(int(cluster)), Sighting(state, detail or None))
    return history
