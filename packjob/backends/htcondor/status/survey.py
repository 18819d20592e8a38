"""What a pool's machines offer, as condor_status and condor_q's analysis tell it."""

import json
import re
from typing import Any

from packjob.backends.machines import Gpu, Machine

_SIZES = ("Machine", "TotalSlotCpus", "TotalSlotMemory", "TotalSlotDisk")


def command(wants_gpus: bool) -> list[str]:
    """Each GPU is an attribute under its own name, so a job that wants one needs whole ads."""
    asked = ["condor_status", "-json", "-constraint", "DynamicSlot =!= true"]
    return asked if wants_gpus else [*asked, "-attributes", ",".join(_SIZES)]


def machines(answer: str) -> list[Machine]:
    return [
        Machine(
            name=ad["Machine"],
            cpus=int(ad["TotalSlotCpus"]),
            memory_mib=int(ad["TotalSlotMemory"]),
            disk_mib=int(ad["TotalSlotDisk"]) >> 10,
            gpus=_gpus(ad),
        )
        for ad in json.loads(answer or "[]")
        if all(name in ad for name in _SIZES)
    ]


def _gpus(ad: dict[str, Any]) -> list[Gpu]:
    own = [v for name, v in ad.items() if name.startswith("GPUs_") and isinstance(v, dict)]
    legacy = {name.removeprefix("CUDA"): value for name, value in ad.items()}
    return [
        Gpu(
            name=each.get("DeviceName", "GPU"),
            memory_mib=each.get("GlobalMemoryMb"),
            capability=each.get("Capability"),
            cuda=each.get("MaxSupportedVersion", 0) // 1000 or None,
        )
        for each in own or [legacy] * int(ad.get("TotalSlotGPUs", 0))
    ]


def unmet(analysis: str) -> list[str]:
    """The requirements that no slot meets, from `condor_q -better-analyze`."""
    conditions = re.findall(r"^\[\d+\] +0 +(.+)$", analysis, re.M)
    # What a slot has free changes by the minute, and is no reason to change the job.
    passing = r"^\[\d+\]|TARGET\.(Cpus|Memory|Disk|GPUs) >= Request|AvailableGPUs"
    return [each.strip() for each in conditions if not re.search(passing, each)]
