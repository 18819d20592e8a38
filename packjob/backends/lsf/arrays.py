"""Split a batch into the fewest job arrays that the site allows."""

import re
from collections.abc import Sequence
from functools import partial

from packjob.backends.batch import arrays
from packjob.backends.batch.arrays import Array
from packjob.backends.batch.conditions import Conditions
from packjob.backends.job_template import JobTemplate
from packjob.backends.lsf.render import job_script

LIMIT_COMMAND = ("bparams", "-a")
DEFAULT_MAX_SIZE = 1000


def max_size(parameters: str) -> int:
    """Return the largest array size, from the output of LIMIT_COMMAND."""
    found = re.search(r"\bMAX_JOB_ARRAY_SIZE\s*=\s*(\d+)", parameters)
    return int(found[1]) if found else DEFAULT_MAX_SIZE


def split(
    jobs: Sequence[JobTemplate], limit: int, conditions: Conditions | None = None
) -> list[Array]:
    """Split the jobs into arrays. The limit is also the highest index, so each starts at 1."""
    first = jobs[0]
    if not first.part:
        return [Array(0, 1, f"{first.submitted}/{job_script.NAME}", 0, 0)]
    indexes = partial(job_script.array_name, first.plan.name)
    return arrays.split(jobs, job_script.NAME, [limit] * len(jobs), indexes, conditions)
