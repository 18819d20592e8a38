"""Query an HTCondor pool for `site add`. Its machines advertise what they can run."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from packjob.backends.cluster_info import Cluster, Discovery, Setting, output_if_allowed, output_of
from packjob.backends.htcondor import time_policy
from packjob.backends.htcondor.status import survey
from packjob.spec.site import SiteFile
from packjob.transport.base import Transport

Ad = dict[str, Any]

# In order of preference.
_RUNTIMES = {"docker": "HasDocker", "isolate": "HasUserNamespaces", "apptainer": "HasSingularity"}
_LIMITS = {"jobs_in_a_submission": "MAX_JOBS_PER_SUBMISSION", "jobs_queued": "MAX_JOBS_PER_OWNER"}
_BID = "condor_submit_bid"
_BIDDING = Setting(
    "submit_command", f"{_BID} 25", "The site takes bids. Choose yours.", is_suggestion=True
)
_REMEDIES = {
    "shared_memory": (
        "Ask the admin for more. For HTCondor's Docker, that is "
        "`DOCKER_SHM_SIZE = TARGET.DevShmSize ?: 67108864`."
    )
}


def discover(transport: Transport, given: SiteFile) -> Cluster:
    slots = output_of(transport, survey.command(wants_gpus=True))
    names = [*_LIMITS.values(), "FILESYSTEM_DOMAIN", *time_policy.KNOBS]
    config = {
        name: output_if_allowed(transport, ["condor_config_val", name]).strip() for name in names
    }
    version = output_if_allowed(transport, ["condor_version"])
    takes_bids = bool(output_if_allowed(transport, ["sh", "-c", f"command -v {_BID}"]))
    return parse(version, slots, config, bool(given.registry), takes_bids)


def parse(
    version: str, slots: str, config: dict[str, str], has_registry: bool, takes_bids: bool
) -> Cluster:
    ads: list[Ad] = json.loads(slots or "[]")
    count = len({ad.get("Machine") for ad in ads})
    runtimes = {
        runtime: len({ad.get("Machine") for ad in ads if ad.get(attribute) is True})
        for runtime, attribute in _RUNTIMES.items()
    }
    processors = Counter(ad["Arch"] for ad in ads if "Arch" in ad)
    return Cluster(
        version=next(iter(re.findall(r"CondorVersion: (\S+)", version)), None),
        machines=survey.machines(slots),
        limits={key: int(config[name]) for key, name in _LIMITS.items() if config[name].isdigit()},
        runtimes=runtimes,
        processor=max(processors, key=processors.__getitem__, default=None),
        describes_gpus=True,
        settings=[
            *_for_runtime(runtimes, count, has_registry),
            *_for_gpus(ads),
            *_for_files(ads, config["FILESYSTEM_DOMAIN"]),
            *time_policy.settings([config.get(name, "") for name in time_policy.KNOBS]),
            *([_BIDDING] if takes_bids else []),
        ],
    )


def _for_runtime(runtimes: dict[str, int], count: int, has_registry: bool) -> Iterator[Setting]:
    usable = {name: n for name, n in runtimes.items() if n and (has_registry or name != "docker")}
    best = "docker" if "docker" in usable else max(usable, key=usable.__getitem__, default=None)
    # With a registry, Docker is the default.
    if best == "apptainer" or (has_registry and best != "docker"):
        reason = "Of the runtimes that can be used, the most machines have this one."
        yield Setting("runtime", best or "isolate", reason)
    if best == "isolate" and usable[best] < count:  # the other universes ask for theirs
        reason = f"Only {usable[best]} of {count} machines have the user namespaces for isolate."
        yield Setting("htcondor.requirements", "TARGET.HasUserNamespaces =?= true", reason)
    if runtimes["docker"] and not has_registry:
        reason = "With a registry that the machines can pull from, jobs run under their Docker."
        yield Setting("registry", "registry.example.org/you", reason, is_suggestion=True)
    if runtimes["docker"] or runtimes["apptainer"]:
        reason = "The variable through which the pool's containers take mounts, if it has one."
        yield Setting("htcondor.mount_variable", "mount", reason, is_suggestion=True)


def _for_gpus(ads: list[Ad]) -> Iterator[Setting]:
    # `require_gpus` reads an ad for each GPU, which AvailableGPUs lists.
    if any("CUDACapability" in ad for ad in ads) and not any("AvailableGPUs" in ad for ad in ads):
        reason = "The machines describe their GPUs only as CUDACapability and the like."
        yield Setting("htcondor.gpu_attributes", "legacy", reason)


def _for_files(ads: list[Ad], domain: str) -> Iterator[Setting]:
    """Only suggest it: one domain does not prove that jobs run as the user or see the store."""
    if {ad.get("FileSystemDomain") for ad in ads} == {domain}:
        reason = "The machines report a shared file system. If they see the store, no copy is sent."
        yield Setting("htcondor.shared_filesystem", True, reason, is_suggestion=True)


DISCOVERY = Discovery(discover, remedies=_REMEDIES)
