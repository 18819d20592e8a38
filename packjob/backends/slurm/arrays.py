"""Split a sweep into the fewest job arrays that the site allows."""

import re
from collections.abc import Sequence

from packjob.backends.batch import arrays
from packjob.backends.batch.arrays import Array
from packjob.backends.batch.conditions import Conditions
from packjob.backends.job_template import JobTemplate
from packjob.backends.slurm.render import batch_script, stages

LIMIT_COMMAND = ("scontrol", "show", "config")
DEFAULT_MAX_SIZE = 1001


def max_size(config: str) -> int:
    """Return the largest array size, from the output of LIMIT_COMMAND."""
    limits = re.findall(r"^MaxArraySize\s*= (\d+)|max_array_tasks=(\d+)", config, re.M)
    return min((int("".join(limit)) for limit in limits), default=DEFAULT_MAX_SIZE)


def split(
    jobs: Sequence[JobTemplate], limit: int, conditions: Conditions | None = None
) -> list[Array]:
    """Split the jobs into arrays. Slurm does not allow an array of heterogeneous jobs."""
    sizes = [0 if len(stages.components(job.unit)) > 1 else limit for job in jobs]
    return arrays.split(jobs, batch_script.NAME, sizes, batch_script.indexes, conditions)
