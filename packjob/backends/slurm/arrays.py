"""A sweep as the fewest job arrays that the site allows."""

import re
from collections.abc import Sequence

from packjob.backends.batch import arrays
from packjob.backends.batch.arrays import Array
from packjob.backends.job_template import JobTemplate
from packjob.backends.slurm.render import batch_script, stages

LIMIT_COMMAND = ("scontrol", "show", "config")
USUAL_SIZE = 1001


def max_size(config: str) -> int:
    limits = re.findall(r"^MaxArraySize\s*= (\d+)|max_array_tasks=(\d+)", config, re.M)
    return min((int("".join(limit)) for limit in limits), default=USUAL_SIZE)


def split(jobs: Sequence[JobTemplate], most: int) -> list[Array]:
    """Slurm makes no array of a heterogeneous job."""
    sizes = [0 if len(stages.components(job.unit)) > 1 else most for job in jobs]
    return arrays.split(jobs, batch_script.NAME, sizes, batch_script.indexes)
