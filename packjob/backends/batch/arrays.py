"""A batch as job arrays."""

from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass
from typing import Self

from packjob.backends.job_template import SUBMITTED, JobTemplate

FILE = f"{SUBMITTED}/arrays"


@dataclass(frozen=True)
class Array:
    """A line of FILE, as a scheduler's arrays.sh reads it."""

    position: int  # of its first unit in the batch
    count: int
    script: str
    offset: int  # of its first unit among those of the script
    after: int  # the line, from 1, whose jobs must have ended; or 0
    indexes: str = ""  # as the scheduler takes them; none for a job that is no array

    def __str__(self) -> str:
        return " ".join(map(str, astuple(self)))

    @classmethod
    def parse(cls, line: str) -> Self:
        position, count, script, offset, after, *indexes = line.split()
        return cls(int(position), int(count), script, int(offset), int(after), *indexes)


def throttle(count: int, at_once: int | None) -> str:
    """What follows an array's indexes."""
    return f"%{at_once}" if at_once and at_once < count else ""


def split(
    jobs: Sequence[JobTemplate], name: str, sizes: Sequence[int], indexes: Callable[[int, int], str]
) -> list[Array]:
    """A scheduler limits each array alone. So under `at_once`, one waits for the one before it.

    `sizes` has each job's largest array, or 0 if it can be none. `indexes` is given an array's
    count and `at_once`.
    """
    at_once = jobs[0].plan.at_once or 0
    if at_once >= sum(len(job.names) for job in jobs):
        at_once = 0
    lanes = 1 if any(sizes) else at_once
    found: list[Array] = []
    position = 0
    for job, size in zip(jobs, sizes, strict=True):
        for offset in range(0, len(job.names), size or 1):
            count = min(size or 1, len(job.names) - offset)
            after = max(len(found) + 1 - lanes, 0) if at_once else 0
            own = indexes(count, at_once) if size else ""
            found.append(Array(position, count, f"{job.submitted}/{name}", offset, after, own))
            position += count
    return found
