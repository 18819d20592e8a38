"""Query a Slurm cluster for `site add`. Slurm only names its GPUs, and reports no runtimes."""

import re
from dataclasses import replace

from packjob.backends.batch import scripts
from packjob.backends.cluster_info import (
    TIMEOUT_S,
    Cluster,
    Discovery,
    Queue,
    output_if_allowed,
    output_of,
)
from packjob.backends.machines import Machine
from packjob.backends.slurm import arrays, trials
from packjob.backends.slurm.status import survey
from packjob.spec.site import SiteFile
from packjob.transport import process
from packjob.transport.base import Transport


def discover(transport: Transport, given: SiteFile) -> Cluster:
    nodes = output_of(transport, survey.COMMAND)
    cluster = parse(
        output_if_allowed(transport, ["sinfo", "--version"]),
        nodes,
        output_if_allowed(transport, arrays.LIMIT_COMMAND),
    )

    def accepts(options: list[str]) -> bool:
        sbatch = [*(given.submit_command or ["sbatch"]), "--test-only", "--nodes=1", "--ntasks=1"]
        command = ["timeout", str(TIMEOUT_S), *sbatch, *options, "--wrap=true"]
        without = process.script(scripts.text(__package__, "without.sh"), "SBATCH_*", *command)
        return transport.run(".", without).code == 0

    return replace(cluster, settings=list(trials.settings(cluster.queues, accepts)))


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
    )


DISCOVERY = Discovery(discover)
