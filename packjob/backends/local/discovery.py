"""Describe a machine that has no scheduler, for `site add`."""

from packjob.backends.cluster_info import Cluster, Discovery
from packjob.backends.local.remote.hardware import Hardware
from packjob.spec.site import SiteFile
from packjob.transport.base import Transport


def discover(transport: Transport, given: SiteFile) -> Cluster:
    return Cluster(None, [Hardware.of(transport).machine], describes_gpus=True)


DISCOVERY = Discovery(discover, has_scheduler=False)
