"""List a cluster's GPUs, and work out the request to match its hosts against."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from packjob import plugins, progress
from packjob.backends import inventory, registry
from packjob.backends.inventory import Inventory, Scope
from packjob.errors import InputError
from packjob.runs.diagnosis import host_matching
from packjob.runs.diagnosis.host_matching import HostRequest
from packjob.spec.flags import Flags
from packjob.spec.site import Site


@dataclass(frozen=True)
class GpuListing:
    scheduler: str
    inventory: Inventory
    request: HostRequest | None  # None: there is neither a project nor a resource flag


def list_gpus(
    project: Path,
    *,
    site: str | None = None,
    scheduler: str | None = None,
    hosts: Sequence[str] = (),
    resources: Mapping[str, str | None] | None = None,
    vars: Mapping[str, str] | None = None,
) -> GpuListing:
    """Ask a cluster which GPUs are free and who holds the rest.

    The request is that of the project in the folder, if there is one, overridden by `resources`.
    `hosts` are patterns for names, or labels.
    """
    flags, chosen = Flags.parse(dict(resources or {})), Site.chosen(site)
    if (scheduler := scheduler or registry.default_for(chosen)) == plugins.LOCAL:
        raise InputError(
            "there is no cluster scheduler here to ask for GPUs. Run this on a login node, or pass "
            "--site NAME (`packjob site add` makes one) or --scheduler NAME. For this machine's "
            "GPUs, run nvidia-smi."
        )
    request = _request(project, chosen, flags, vars or {})
    transport = registry.load(scheduler).connect(chosen.file)
    found = inventory.take(scheduler, transport, Scope(flags.queue, hosts, chosen.file))
    nodes = [host_matching.with_gpu_details(node, chosen.file.gpu_types) for node in found.nodes]
    return GpuListing(scheduler, replace(found, nodes=nodes), request)


def _request(
    project: Path, site: Site, flags: Flags, variables: Mapping[str, str]
) -> HostRequest | None:
    """Let an error in the project stop the listing only if the user asked about a job."""
    has_flags = bool(flags.model_fields_set - {"env", "queue"})
    if not host_matching.is_project(project):
        return HostRequest.of_flags(site, flags) if has_flags else None
    try:
        return HostRequest.of_project(project, site, flags, variables)
    except InputError as error:
        if has_flags or variables:
            raise
        progress.say(f"Which hosts fit the job is left out: {error}")
        return None
