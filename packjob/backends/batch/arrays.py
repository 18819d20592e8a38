"""Split a batch into job arrays."""

from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass
from typing import Self

from packjob.backends.batch.conditions import Conditions
from packjob.backends.job_template import SUBMITTED, JobTemplate

FILE = f"{SUBMITTED}/arrays"


@dataclass(frozen=True)
class Array:
    """One job array. It is a line of FILE, which each scheduler's arrays.sh reads."""

    position: int  # of its first unit in the batch
    count: int
    script: str
    offset: int  # of its first unit among those of the script
    after: int  # the number of the line (from 1) whose jobs must end first, or 0
    indexes: str = ""  # in the scheduler's syntax; empty for a job that is not an array

    def __str__(self) -> str:
        return " ".join(map(str, astuple(self)))

    @classmethod
    def parse(cls, line: str) -> Self:
        position, count, script, offset, after, *indexes = line.split()
        return cls(int(position), int(count), script, int(offset), int(after), *indexes)


def throttle(count: int, at_once: int | None) -> str:
    """Return the suffix for an array's indexes that limits how many of its jobs run at once."""
    return f"%{at_once}" if at_once and at_once < count else ""


def split(
    jobs: Sequence[JobTemplate],
    name: str,
    sizes: Sequence[int],
    indexes: Callable[[int, int], str],
    conditions: Conditions | None = None,
) -> list[Array]:
    """Split the jobs into arrays.

    A scheduler limits each array by itself, so with `at_once` an array waits for the one before.
    `sizes` has each job's largest array size, or 0 if the job cannot be an array. `indexes` formats
    an array's indexes from its count and `at_once`.
    """
    at_once = jobs[0].plan.at_once or 0
    if at_once >= sum(len(job.names) for job in jobs):
        at_once = 0
    chains = 1 if any(sizes) else at_once
    found: list[Array] = []
    position = 0
    for job, size in zip(jobs, sizes, strict=True):
        offset = 0
        while offset < len(job.names):
            count = min(size or 1, len(job.names) - offset)
            count = conditions.span(position, count) if conditions else count
            after = max(len(found) + 1 - chains, 0) if at_once else 0
            written = indexes(count, at_once) if size else ""
            found.append(Array(position, count, f"{job.submitted}/{name}", offset, after, written))
            position, offset = position + count, offset + count
    return found
