"""Describe the queue's one machine for `site add`."""

from packjob.backends.cluster_info import Cluster, Discovery, Setting, output_of
from packjob.backends.machines import Machine
from packjob.spec.site import SiteFile
from packjob.transport.base import Transport
from packjob_spool.config import Table


def discover(transport: Transport, given: SiteFile) -> Cluster:
    cpus, nice = int(output_of(transport, ["nproc"])), given.table(Table).nice or 0
    return Cluster(
        version=None,
        machines=[Machine(transport.name, cpus, memory_mib=None, disk_mib=None, gpus=[])],
        settings=[Setting("spool.nice", nice, "How much the jobs yield to other processes.")],
        flag_values={"nice": str(nice)},
    )


DISCOVERY = Discovery(discover, flags={"nice": ("N", "the jobs' niceness.")})
