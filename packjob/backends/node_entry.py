"""Work out the settings with which a cluster's node starts a job in its image."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from packjob.agent import protocol
from packjob.backends.job_template import SIF, JobTemplate
from packjob.build.sandbox.view import Bind
from packjob.runtimes import entry, runtime
from packjob.runtimes.entry import EntryConfig, LayerSources, NodeCache
from packjob.spec.site import Site
from packjob.transport.base import BLOBS

_STORE = LayerSources(Path(BLOBS))
_GPUS = (
    *("CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", protocol.PRETEND_GPUS_VARIABLE),
    *("ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL"),
)
_FOR_AGENT = (
    *(protocol.RESTARTS_VARIABLE, protocol.MEMORY_VARIABLE, protocol.MAX_STARTS_VARIABLE),
    *(protocol.UNIT_VARIABLE, protocol.RANK_VARIABLE, protocol.LEADER_VARIABLE),
)


def entry_of(
    job: JobTemplate, site: Site, scheduler_variables: Sequence[str], sources: LayerSources = _STORE
) -> EntryConfig:
    """Return a job's settings for enter.sh. `scheduler_variables` are patterns of names to pass."""
    submitted = [Bind(Path(name), f"{runtime.FILES}/{name}") for name in job.all_files]
    return EntryConfig(
        unit=None if job.part else job.unit.name,
        runtime=job.runtime,
        root=_root(job, site, sources),
        command=[protocol.PYTHON, *protocol.agent_arguments(runtime.FILES)],
        binds=submitted + [Bind(Path(m.source), m.target, m.writable) for m in job.plan.mounts],
        image_env=job.image_env,
        pass_env=[*scheduler_variables, *_GPUS, *_FOR_AGENT, *entry.PROXIES, *job.plan.pass_env],
        has_gpus=job.unit.max_gpu_role.resources.gpus > 0,
        attempt=job.attempt,
        tasks=job.unit.tasks,
        tasks_per_node=job.unit.resources.tasks_per_node,
        setup=site.file.setup.node,
        receives=job.receives,
    )


def files(job: JobTemplate, site: Site, scheduler_variables: Sequence[str]) -> dict[str, str]:
    """Return enter.sh and the files that it needs, for a job that works in its run's folder."""
    config = replace(entry_of(job, site, scheduler_variables), is_in_place=True)
    return job.in_part(entry.files(config))


def _root(job: JobTemplate, site: Site, sources: LayerSources) -> Path | NodeCache:
    if job.node_image is None:  # the scheduler has entered the image
        return Path("/")
    if job.node_image.sif:
        return Path(SIF)
    return NodeCache(job.node_image, sources, site.file.node_cache, site.file.node_cache_size)
