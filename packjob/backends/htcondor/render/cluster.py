"""Submit many jobs as one HTCondor cluster: one `queue` statement, with a row for each job."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from packjob.backends.htcondor.config import Options
from packjob.backends.job_template import JobTemplate

# A cluster of more jobs has only this many waiting in the queue.
MAX_IDLE = 500

# A job inherits from the cluster's first whatever it does not set itself.
_UNSET = {"request_gpus": "0", "require_gpus": "true", "allowed_execute_duration": "undefined"}

Lines = dict[str, object]
Sections = dict[str, Lines]  # by title


class Row(NamedTuple):
    """One job in the `queue` statement. The unit comes last, where it may contain commas."""

    part: str
    kind: str  # the number of its set of submit commands
    task: str
    logs: str
    unit: str


def rows(job: JobTemplate, kinds: Sequence[int]) -> Iterator[Row]:
    """Yield a row for each job. `kinds` has a number per role. The leader logs for the unit."""
    replicas = [(str(kinds[0]), "", "")]
    if job.unit.roles:
        own = (
            kind for kind, r in zip(kinds, job.unit.roles, strict=True) for _ in range(r.replicas)
        )
        named = enumerate(zip(own, job.unit.replicas, strict=True))
        replicas = [(str(kind), str(rank), name if rank else ".") for rank, (kind, name) in named]
    return (Row(job.part, *each, name) for name in job.names or [""] for each in replicas)


def merged(kinds: Sequence[Sections]) -> Iterator[tuple[str, Lines]]:
    """Merge the kinds' commands. One that differs reads a macro that the row's kind selects."""
    macros: list[Lines] = [{} for _ in kinds]
    for title in kinds[0]:
        lines: Lines = {}
        for key in dict.fromkeys(key for kind in kinds for key in kind[title]):
            unset = "undefined" if key.startswith(("+", "MY.")) else _UNSET.get(key, "")
            values = [kind[title].get(key, unset) for kind in kinds]
            lines[key] = values[0]
            if values.count(values[0]) < len(values):
                lines[key] = f"$(kind$(kind)_{(name := re.sub(r'[+.]', '_', key))})"
                for number, (own, value) in enumerate(zip(macros, values, strict=True), 1):
                    own[f"kind{number}_{name}"] = value
        yield title, lines
    for number, own in enumerate(macros, 1):
        yield f"The jobs of kind {number}.", own


def throttle(job: JobTemplate, count: int) -> Lines:
    """Limit how many jobs are queued at once. For groups, their coordinator applies `at_once`."""
    lines: Lines = {}
    if count > (most := max(MAX_IDLE, 2 * job.unit.tasks)):
        lines["max_idle"] = most
    if job.plan.at_once and job.plan.at_once < count and not job.unit.roles:
        lines["max_materialize"] = job.plan.at_once
    return {
        key: value for key, value in lines.items() if key not in job.unit.options_of(Options).submit
    }


def queue(table: Sequence[Row], kinds: int) -> list[str]:
    """Render the `queue` statement, without the columns that are empty."""
    shown = [
        n for n, name in enumerate(Row._fields) if table[0][n] and (name != "kind" or kinds > 1)
    ]
    if not shown:
        return ["queue"]
    names = ", ".join(Row._fields[n] for n in shown)
    return [
        f"queue {names} from (",
        *(" ".join(["   ", *(row[n] for n in shown)]) for row in table),
        ")",
    ]
