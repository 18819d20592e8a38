"""Write the files with which DAGMan runs a pipeline. Each unit is a node.

A node of several jobs would not do, since DAGMan removes all of them when one fails.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path

from packjob.backends import comments, dependencies
from packjob.backends.htcondor.config import Options
from packjob.backends.htcondor.render import quoting
from packjob.backends.htcondor.render.cluster import Row
from packjob.backends.job_template import SUBMITTED, JobTemplate

# Among each batch's submitted files.
NODES, SCRIPT, SETTINGS, CANCELLED = "nodes.dag", "node.sh", "dagman.sub", "cancelled.sub"
# In each batch's folder, a link to the event log of the DAGMan job.
DAGMAN_LOG = "dagman.log"

_NOT_YET, _PAUSE_S = 75, 10  # an exit code of node.sh, and the time until it is run again


def is_node(job: JobTemplate) -> bool:
    return job.plan.step is not None


def files(jobs: Sequence[JobTemplate], rows: Sequence[Row], submit_file: str) -> dict[str, str]:
    return {
        NODES: "\n".join([*_nodes(jobs[0], rows, submit_file), *_edges(jobs[0], len(rows)), ""]),
        SCRIPT: Path(__file__).with_name(SCRIPT).read_text(),
        SETTINGS: _settings(jobs[0]),
        CANCELLED: skipping([]),
    }


def queue() -> list[str]:
    """Return the end of a submit file that DAGMan reads anew for each node."""
    comment = comments.comment(f"DAGMan submits one job for each node of {NODES}.")
    return [comment, f"include : {SUBMITTED}/{CANCELLED}", "queue"]


def skipping(positions: Sequence[str]) -> str:
    """Return the lines that keep cancelled nodes from running, if DAGMan still submits them."""
    listed = ",".join(positions)
    return f"noop_job = member($(position), {{{listed}}})\n" if positions else "\n"


def _node(batch: str, position: int) -> str:
    return f"{batch}_{position}"


def _nodes(job: JobTemplate, rows: Sequence[Row], submit_file: str) -> Iterator[str]:
    yield comments.heading(job)
    script = f"/bin/sh {SUBMITTED}/{SCRIPT}"
    # A DAG cannot name the nodes of an earlier one, so their exit records are waited for.
    others = " ".join(dict.fromkeys(each.batch for each in job.after if each.is_submitted))
    defer = f"DEFER {_NOT_YET} {_PAUSE_S} " if others else ""
    for position, row in enumerate(rows):
        node = _node(job.batch, position)
        values = {"position": position, "part": row.part, "kind": row.kind, "unit": row.unit}
        yield f"\nJOB {node} {SUBMITTED}/{submit_file} DIR {job.batch}"
        yield " ".join(["VARS", node, *(f'{name}="{value}"' for name, value in values.items())])
        if job.receives:
            yield f"SCRIPT {defer}PRE {node} {script} pre {row.unit} {position} {others}".rstrip()
        yield f"SCRIPT POST {node} {script} post {row.unit}"
        if job.plan.at_once:
            yield f"CATEGORY {node} {job.batch}"
    if job.plan.at_once:
        yield f"\nMAXJOBS {job.batch} {job.plan.at_once}"


def _edges(job: JobTemplate, count: int) -> Iterator[str]:
    after = [each for each in job.after if not each.is_submitted]
    groups = [(dependencies.of_all(after), range(count))]
    groups += [(dependencies.of_one(after, n), range(n, n + 1)) for n in range(count)]
    for awaited, positions in (group for group in groups if group[0]):
        parents = dict.fromkeys(_node(each.batch, position) for each, position in awaited)
        children = (_node(job.batch, position) for position in positions)
        yield " ".join(["PARENT", *parents, "CHILD", *children])


def _settings(job: JobTemplate) -> str:
    """Return lines for DAGMan's own job. Before 10.4 it would get all of the user's variables."""
    attributes = job.unit.options_of(Options).attributes
    keys = {
        "getenv": "PATH, HOME, USER, CONDOR_CONFIG, _CONDOR_*",
        "accounting_group": job.plan.account,
        "+PackjobRun": quoting.string(job.run),
        **{f"+{name}": quoting.value(text) for name, text in attributes.items()},
    }
    return "".join(f"{key} = {value}\n" for key, value in keys.items() if value)
