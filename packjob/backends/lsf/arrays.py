"""A batch as the fewest job arrays that the site allows."""

import re
from collections.abc import Sequence
from functools import partial

from packjob.backends.batch import arrays
from packjob.backends.batch.arrays import Array
from packjob.backends.job_template import JobTemplate
from packjob.backends.lsf.render import job_script

LIMIT_COMMAND = ("bparams", "-a")
USUAL_SIZE = 1000


def max_size(parameters: str) -> int:
    found = re.search(r"\bMAX_JOB_ARRAY_SIZE\s*=\s*(\d+)", parameters)
    return int(found[1]) if found else USUAL_SIZE


def split(jobs: Sequence[JobTemplate], most: int) -> list[Array]:
    """The limit is also the highest index, so each array counts from 1."""
    first = jobs[0]
    if not first.part:
        return [Array(0, 1, f"{first.submitted}/{job_script.NAME}", 0, 0)]
    indexes = partial(job_script.array_name, first.plan.name)
    return arrays.split(jobs, job_script.NAME, [most] * len(jobs), indexes)
