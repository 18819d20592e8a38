"""Choose the universe in which a job enters its image. Each runtime has one."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from packjob.agent.protocol import PYTHON, RESULTS, agent_arguments
from packjob.backends import node_entry
from packjob.backends.htcondor.config import SiteTable
from packjob.backends.htcondor.render import layers
from packjob.backends.job_template import SIF, JobTemplate
from packjob.runtimes import entry, runtime
from packjob.spec.site import Site
from packjob.store import oci

_JOB_VARIABLES = ("_CONDOR_*", "BATCH_SYSTEM")


@dataclass(frozen=True)
class Universe:
    """The parts of a submit file that depend on the universe."""

    comment: str
    lines: dict[str, object]
    command: list[str]
    env: dict[str, str] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)  # to be rendered beside the submit file
    inputs: list[str] = field(default_factory=list)  # more input files
    results: str = RESULTS
    requirements: list[str] = field(default_factory=list)
    may_start_again: bool = False  # whether the node may ask for that before the agent runs


def of(job: JobTemplate, site: Site) -> Universe:
    return _BY_RUNTIME[job.runtime](job, site)


def _docker(job: JobTemplate, site: Site) -> Universe:
    table, (name, _, digest) = site.file.table(SiteTable), job.image.partition("@")
    for_gpus = runtime.gpu_variables(job.image_env) if job.unit.max_gpu_role.resources.gpus else {}
    return Universe(
        "The image, by digest, so that every start runs the same bytes.",
        {
            "universe": "docker",
            "docker_image": f"{name}:{oci.tag_of(digest)}"
            if table.docker_image == "tag"
            else job.image,
            "docker_network_type": "host" if job.unit.roles else None,
        },
        [PYTHON, *agent_arguments(".")],
        for_gpus | _mounts(job, table.mount_variable),
    )


def _container(job: JobTemplate, site: Site) -> Universe:
    table, sif = site.file.table(SiteTable), job.from_unit(f"{job.submitted}/{SIF}")
    lines: dict[str, object] = {"universe": "container", "container_image": sif}
    if table.shared_filesystem:  # $Ff gives a file's absolute path
        lines = {"sif": sif, **lines, "container_image": "$Ff(sif)", "transfer_container": "false"}
    elif url := layers.staged_sif(job, table):
        lines["container_image"] = url
    return Universe(
        "The image, as a SIF for the node's Apptainer.",
        lines,
        [PYTHON, *agent_arguments(".")],
        _mounts(job, table.mount_variable),
    )


def _vanilla(job: JobTemplate, site: Site) -> Universe:
    delivery = layers.delivery(job, site.file.table(SiteTable))
    config = node_entry.entry_of(job, site, _JOB_VARIABLES, delivery.sources)
    config = replace(config, tasks=1, has_checkpoint_archive=bool(job.plan.checkpoint))
    return Universe(
        f"{entry.SCRIPT} unpacks the image's layers once on each node, and isolates the job.",
        {"universe": "vanilla", **delivery.lines},
        ["/bin/sh", f"./{entry.SCRIPT}"],
        files=entry.files(config) | delivery.files,
        inputs=delivery.inputs,
        results=f"scratch/{RESULTS}",
        requirements=['TARGET.OpSys == "LINUX"'],
        may_start_again=bool(delivery.sources.remote_blobs),
    )


def _mounts(job: JobTemplate, variable: str | None) -> dict[str, str]:
    if not (variable and job.plan.mounts):
        return {}
    return {variable: ",".join(map(str, job.plan.mounts))}


_BY_RUNTIME: dict[str, Callable[[JobTemplate, Site], Universe]] = {
    "docker": _docker,
    "apptainer": _container,
    "isolate": _vanilla,
}
