"""Query a Slurm cluster for `site add`. Slurm only names its GPUs, and reports no runtimes."""

import re
from collections.abc import Iterator

from packjob.backends.cluster_info import (
    Cluster,
    Discovery,
    Queue,
    Setting,
    output_if_allowed,
    output_of,
)
from packjob.backends.machines import Machine
from packjob.backends.slurm import arrays
from packjob.backends.slurm.status import survey
from packjob.spec.site import SiteFile
from packjob.transport.base import Transport


def discover(transport: Transport, given: SiteFile) -> Cluster:
    nodes = output_of(transport, survey.COMMAND)
    return parse(
        output_if_allowed(transport, ["sinfo", "--version"]),
        nodes,
        output_if_allowed(transport, arrays.LIMIT_COMMAND),
    )


def parse(version: str, nodes: str, config: str) -> Cluster:
    queues, machines = [], dict[str, Machine]()
    for marked in dict.fromkeys(line.split("|")[1] for line in nodes.splitlines()):
        own = survey.machines(nodes, name := marked.removesuffix("*"))
        queues.append(Queue(name, marked != name, own[0].time_s, any(each.gpus for each in own)))
        machines |= {machine.name: machine for machine in own}
    return Cluster(
        version=next(iter(re.findall(r"\d[\w.-]*", version)), None),
        machines=list(machines.values()),
        queues=queues,
        limits={"jobs_in_an_array": arrays.max_size(config)} if config else {},
        settings=list(_for_queue(queues)),
    )


def _for_queue(queues: list[Queue]) -> Iterator[Setting]:
    if queues and not any(queue.is_default for queue in queues):
        reason = "The cluster has no default partition, and this is the first that it lists."
        yield Setting("queue", queues[0].name, reason)


DISCOVERY = Discovery(discover)
