"""The GPUs that this process is given, and whether its environment can use them."""

from __future__ import annotations

import os
import shutil
import subprocess
from dataclasses import dataclass


@dataclass(frozen=True)
class Gpu:
    number: int
    uuid: str
    name: str
    driver: str
    capability: str | None  # a driver before 510 does not tell


@dataclass(frozen=True)
class Fit:
    """What an environment's CUDA asks of a GPU."""

    cuda: str
    least_driver: int
    full_driver: int  # below it, compiling PTX and the newest features can fail
    least_capability: str
    capability_below: str | None  # the first that is too new

    def takes(self, capability: str) -> bool:
        limit = float(self.capability_below or "inf")
        return float(self.least_capability) <= float(capability) < limit

    def problem(self, gpu: Gpu) -> str | None:
        if gpu.capability and not self.takes(gpu.capability):
            return f"{gpu.name} has compute capability {gpu.capability}"
        if _major(gpu.driver) < self.least_driver:
            return f"{gpu.name} has driver {gpu.driver}"
        return None

    def warning(self, gpu: Gpu) -> str | None:
        if _major(gpu.driver) < self.full_driver:
            return (
                f"driver {gpu.driver} is older than CUDA {self.cuda}, which came with "
                f"{self.full_driver}. Most programs run; those that compile PTX may not."
            )
        return None

    def __str__(self) -> str:
        end = f"to below {self.capability_below}" if self.capability_below else "or later"
        return (
            f"CUDA {self.cuda}, which needs driver {self.least_driver} or later "
            f"and compute capability {self.least_capability} {end}"
        )


def visible() -> list[Gpu]:
    """In the order of CUDA_VISIBLE_DEVICES, which holds numbers or (shortened) UUIDs."""
    capabilities = {row[0]: row[-1] for row in _query("uuid,compute_cap") if row[-1][0].isdigit()}
    present = [
        Gpu(number, row[0], row[1], row[-1], capabilities.get(row[0]))
        for number, row in enumerate(_query("uuid,name,driver_version"))
    ]
    if "CUDA_VISIBLE_DEVICES" not in os.environ:
        return present
    return [
        gpu
        for name in _given()
        for gpu in present
        if name == str(gpu.number) or (name and gpu.uuid.startswith(name))
    ]


def as_numbers() -> dict[str, str]:
    """Schedulers name GPUs by UUID, and some libraries accept only numbers."""
    if not all(name.startswith("GPU-") for name in _given()):
        return {}
    numbers = [str(gpu.number) for gpu in visible()]
    if len(numbers) != len(_given()):
        return {}
    # nvidia-smi counts in bus order, and CUDA by default does not.
    return {"CUDA_VISIBLE_DEVICES": ",".join(numbers), "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}


def _given() -> list[str]:
    return [name.strip() for name in os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")]


def _query(fields: str) -> list[list[str]]:
    if not shutil.which("nvidia-smi"):
        return []
    command = ["nvidia-smi", f"--query-gpu={fields}", "--format=csv,noheader"]
    lines = subprocess.run(command, capture_output=True, text=True).stdout.splitlines()
    return [line.strip().split(", ") for line in lines if line.startswith("GPU-")]


def _major(driver: str) -> float:
    major = driver.partition(".")[0]
    return int(major) if major.isdecimal() else float("inf")
