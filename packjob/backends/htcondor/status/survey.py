"""List a pool's machines from condor_status, and a job's unmet requirements from condor_q."""

import json
import re
from typing import Any

from packjob.backends.machines import Gpu, Machine

_SIZES = ("Machine", "TotalSlotCpus", "TotalSlotMemory", "TotalSlotDisk")


def command(wants_gpus: bool) -> list[str]:
    """Return the query. Each GPU has an attribute of its own, so a GPU job needs whole ads."""
    base = ["condor_status", "-json", "-constraint", "DynamicSlot =!= true"]
    return base if wants_gpus else [*base, "-attributes", ",".join(_SIZES)]


def machines(output: str) -> list[Machine]:
    return [
        Machine(
            name=ad["Machine"],
            cpus=int(ad["TotalSlotCpus"]),
            memory_mib=int(ad["TotalSlotMemory"]),
            disk_mib=int(ad["TotalSlotDisk"]) >> 10,
            gpus=_gpus(ad),
        )
        for ad in json.loads(output or "[]")
        if all(name in ad for name in _SIZES)
    ]


def _gpus(ad: dict[str, Any]) -> list[Gpu]:
    nested = [v for name, v in ad.items() if name.startswith("GPUs_") and isinstance(v, dict)]
    legacy = {name.removeprefix("CUDA"): value for name, value in ad.items()}
    return [
        Gpu(
            name=each.get("DeviceName", "GPU"),
            memory_mib=each.get("GlobalMemoryMb"),
            capability=each.get("Capability"),
            cuda=each.get("MaxSupportedVersion", 0) // 1000 or None,
        )
        for each in nested or [legacy] * int(ad.get("TotalSlotGPUs", 0))
    ]


def unmet(analysis: str) -> list[str]:
    """Return the requirements that no slot meets, from `condor_q -better-analyze`."""
    conditions = re.findall(r"^\[\d+\] +0 +(.+)$", analysis, re.M)
    # What a slot has free changes by the minute, and is no reason to change the job.
    transient = r"^\[\d+\]|TARGET\.(Cpus|Memory|Disk|GPUs) >= Request|AvailableGPUs"
    return [each.strip() for each in conditions if not re.search(transient, each)]
