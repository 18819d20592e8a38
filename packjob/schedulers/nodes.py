"""How a cluster's node enters a job's image when it has no Docker."""

from collections.abc import Sequence
from pathlib import Path

from packjob.node import protocol
from packjob.runtimes import entry, runtime
from packjob.runtimes.entry import Entry, NodeCache
from packjob.sandbox.view import Bind
from packjob.schedulers.hosts.host import BLOBS
from packjob.schedulers.scheduler import SIF, Job
from packjob.spec.site import Site

_GPUS = ("CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER")
_FOR_AGENT = (
    *(protocol.RESTARTS_VARIABLE, protocol.MEMORY_VARIABLE),
    *(protocol.UNIT_VARIABLE, protocol.RANK_VARIABLE, protocol.MEETING_VARIABLE),
)


def entry_of(job: Job, site: Site, own_variables: Sequence[str], blobs: str = BLOBS) -> Entry:
    """`own_variables` are patterns for the scheduler's."""
    assert job.freight is not None
    asked, keys = job.unit.resources, site.file
    cache = NodeCache(job.freight, Path(blobs), keys.node_cache, keys.node_cache_size)
    files = [Bind(Path(name), f"{runtime.FILES}/{name}") for name in job.all_files]
    return Entry(
        unit=None if job.part else job.unit.name,
        runtime=job.runtime,
        root=Path(SIF) if job.freight.sif else cache,
        command=[protocol.PYTHON, *protocol.agent_arguments(runtime.FILES)],
        binds=files + [Bind(Path(m.source), m.target, m.writable) for m in job.plan.mounts],
        image_env=job.freight.env,
        let_through=[*own_variables, *_GPUS, *_FOR_AGENT, *entry.PROXIES, *job.plan.pass_env],
        has_gpus=job.unit.keenest.resources.gpus > 0,
        attempt=job.attempt,
        tasks=job.unit.tasks,
        tasks_per_node=asked.tasks_per_node,
    )
