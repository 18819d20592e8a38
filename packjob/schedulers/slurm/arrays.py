"""A sweep as the fewest job arrays that the site allows."""

import re
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from typing import Self

from packjob.schedulers.scheduler import SUBMITTED, Job
from packjob.schedulers.slurm import batch_script, stages

FILE = f"{SUBMITTED}/arrays"
QUESTION = ("scontrol", "show", "config")
USUAL_SIZE = 1001


@dataclass(frozen=True)
class Array:
    """A line of FILE, as arrays.sh reads it."""

    position: int  # of its first unit in the batch
    count: int
    script: str
    offset: int  # of its first unit among those of the script
    after: int  # the line, from 1, whose jobs must have ended; or 0
    indexes: str = ""  # none for a heterogeneous job, of which Slurm makes no array

    def __str__(self) -> str:
        return " ".join(map(str, astuple(self)))

    @classmethod
    def parse(cls, line: str) -> Self:
        position, count, script, offset, after, *indexes = line.split()
        return cls(int(position), int(count), script, int(offset), int(after), *indexes)

    def ids(self, own: str) -> dict[int, str]:
        """Each unit's, by position."""
        return {self.position + n: f"{own}_{n}" if self.indexes else own for n in range(self.count)}


def largest(config: str) -> int:
    limits = re.findall(r"^MaxArraySize\s*= (\d+)|max_array_tasks=(\d+)", config, re.M)
    return min((int("".join(limit)) for limit in limits), default=USUAL_SIZE)


def split(jobs: Sequence[Job], most: int) -> list[Array]:
    """Slurm limits each array alone. So under `at_once`, one waits for the one before it."""
    at_once = jobs[0].plan.at_once or 0
    at_once *= at_once < sum(len(job.names) for job in jobs)
    sizes = [0 if len(stages.components(job.unit)) > 1 else most for job in jobs]
    lanes = 1 if any(sizes) else at_once
    found: list[Array] = []
    position = 0
    for job, size in zip(jobs, sizes, strict=True):
        script = f"{job.submitted}/{batch_script.NAME}"
        for offset in range(0, len(job.names), size or 1):
            count = min(size or 1, len(job.names) - offset)
            after = max(len(found) + 1 - lanes, 0) if at_once else 0
            indexes = batch_script.indexes(count, at_once) if size else ""
            found.append(Array(position, count, script, offset, after, indexes))
            position += count
    return found
