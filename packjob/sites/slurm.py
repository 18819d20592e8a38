"""A Slurm cluster, which knows its GPUs only by name and nothing of its nodes' runtimes."""

import re
from collections.abc import Iterator

from packjob.schedulers.scheduler import Machine
from packjob.schedulers.slurm import arrays, survey
from packjob.sites.cluster import Asker, Cluster, Queue, Setting
from packjob.spec.site import SiteFile

_UNTYPED = "GPU"


def look(ask: Asker, given: SiteFile) -> Cluster:
    nodes = ask.must(survey.QUESTION)
    return parse(ask.may(["sinfo", "--version"]), nodes, ask.may(arrays.QUESTION))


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
        limits={"jobs_in_an_array": arrays.largest(config)} if config else {},
        settings=[*_for_queue(queues), *_for_gpus(list(machines.values()))],
    )


def _for_queue(queues: list[Queue]) -> Iterator[Setting]:
    if queues and not any(queue.is_default for queue in queues):
        reason = "The cluster has no default partition, and this is the first that it lists."
        yield Setting("queue", queues[0].name, reason)


def _for_gpus(machines: list[Machine]) -> Iterator[Setting]:
    """Only offered: a type with no facts would be taken to meet every request."""
    if names := sorted({gpu.name for machine in machines for gpu in machine.gpus} - {_UNTYPED}):
        reason = (
            "With each type's facts, a job gets only GPUs that fit it. `packjob site check NAME "
            "--gpus 1 --gpu-type TYPE` reads them on a node."
        )
        facts = dict.fromkeys(("capability", "memory", "driver"), "...")
        yield Setting("gpu_types", {name: dict(facts) for name in names}, reason, is_offer=True)
