"""Split jobs by their code, since a batch has one snapshot."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from packjob.store.cache import Cache
from packjob.submission.job import Built
from packjob.submission.steps import code as step_code


def by_code(built: Built, cache: Cache) -> Iterator[Built]:
    """`built` is one step, or a submission without steps."""
    if not built.older:
        yield built
        return
    by_index = defaultdict(list)
    for job in built.jobs:
        by_index[job.code].append(job)
    for index, jobs in sorted(by_index.items()):
        bundle, plan = built.bundle, replace(built.plan, units=[job.unit for job in jobs])
        if older := built.older.get(index):
            code = step_code.of_step(older.code, plan, cache)
            bundle = replace(older, code=code, inputs=bundle.inputs)
        yield Built(plan, bundle, jobs)
