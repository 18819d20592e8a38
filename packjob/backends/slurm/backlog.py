"""Keep the units that a site's limit on queued jobs has no room for. backlog.sh submits them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from packjob.backends.batch.arrays import Array
from packjob.backends.job_status import JobStatus, State
from packjob.backends.slurm.render.batch_script import LOGS

SCRIPT = "backlog.sh"
# A line for each submission: its first position, its count, and its id.
SUBMITTED = f"{LOGS}/backlog"
START = f"{SUBMITTED}.start"  # the command that starts the script
STOPPED = f"{SUBMITTED}.stopped"  # holds the cause
# The names of the units that were cancelled before they had a job. unit.sh reads it.
WITHDRAWN = "withdrawn"
# The batches of the earlier steps, which have to end before the script submits any unit.
EARLIER = "submitted/earlier-batches"
FILES = (SUBMITTED, START, STOPPED)

_AT_THE_LIMIT = re.compile(r"MaxSubmit|submit limit|too many (simultaneous )?jobs", re.I)
_WAITING = JobStatus(State.QUEUED, "the site limits how many jobs you may queue")


def is_for_limit(refusal: str) -> bool:
    """Return whether sbatch may have refused only because of the number of jobs."""
    return bool(_AT_THE_LIMIT.search(refusal))


@dataclass(frozen=True)
class Backlog:
    submissions: list[tuple[int, int, str]]
    stopped_by: str | None

    @classmethod
    def parse(cls, files: Mapping[str, bytes]) -> Self | None:
        if START not in files:
            return None
        rows = re.findall(r"(?m)^(\d+) (\d+) (\S+)\n", files.get(SUBMITTED, b"").decode())
        cause = " ".join(files.get(STOPPED, b"").decode(errors="replace").split())
        return cls([(int(start), int(count), name) for start, count, name in rows], cause or None)

    def ids(self, planned: Sequence[Array]) -> dict[int, str]:
        """Return the ids of the submitted units' jobs, by position."""
        single = {array.position for array in planned if not array.indexes}
        return {
            start + index: name.partition(";")[0] + ("" if start in single else f"_{index}")
            for start, count, name in self.submissions
            for index in range(count)
        }

    @property
    def status(self) -> JobStatus:
        """Return the status of a unit that has no job."""
        if self.stopped_by:
            return JobStatus(State.FAILED, f"it was not submitted: {self.stopped_by}")
        return _WAITING
