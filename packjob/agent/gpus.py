"""List the GPUs that this process may use, and check them against the environment's CUDA."""

from __future__ import annotations

import os
import shutil
import subprocess
from dataclasses import dataclass
from typing import Callable


@dataclass(frozen=True)
class Gpu:
    number: int
    uuid: str
    name: str
    driver: str
    capability: str | None  # drivers before 510 do not report it


@dataclass(frozen=True)
class Fit:
    """The driver and compute capability that an environment's CUDA requires."""

    cuda: str
    least_driver: int
    full_driver: int  # below it, compiling PTX and the newest features can fail
    least_capability: str
    capability_below: str | None  # the first that is too new

    def takes(self, capability: str) -> bool:
        """Return whether a compute capability is in the supported range."""
        limit = float(self.capability_below or "inf")
        return float(self.least_capability) <= float(capability) < limit

    def problem(self, gpu: Gpu) -> str | None:
        """Return why a GPU cannot be used, or None if it can."""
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


def listed(run: Callable[[list[str]], str]) -> list[Gpu]:
    """List a machine's NVIDIA GPUs. `run` returns the output of a command there."""
    capabilities = {row[0]: row[-1] for row in query(run, "compute_cap") if row[-1][0].isdigit()}
    return [
        Gpu(number, row[0], row[1], row[-1], capabilities.get(row[0]))
        for number, row in enumerate(query(run, "name,driver_version"))
    ]


def query(run: Callable[[list[str]], str], fields: str) -> list[list[str]]:
    """Return each GPU's UUID and these fields of nvidia-smi."""
    lines = run(["nvidia-smi", f"--query-gpu=uuid,{fields}", "--format=csv,noheader"]).splitlines()
    return [line.strip().split(", ") for line in lines if line.startswith("GPU-")]


def count_amd(run: Callable[[list[str]], str]) -> int:
    """Count a machine's AMD GPUs. The kernel lists its CPUs beside them, with no SIMD units."""
    search = "grep -sh '^simd_count [1-9]' /sys/class/kfd/kfd/topology/nodes/*/properties"
    return len(run(["sh", "-c", search]).splitlines())


def visible() -> list[Gpu]:
    """List the usable GPUs in the order of CUDA_VISIBLE_DEVICES, which has numbers or UUIDs.

    A UUID there may be shortened.
    """
    present = listed(run_here)
    if "CUDA_VISIBLE_DEVICES" not in os.environ:
        return present
    return [
        gpu
        for name in _assigned()
        for gpu in present
        if name == str(gpu.number) or (name and gpu.uuid.startswith(name))
    ]


def as_numbers() -> dict[str, str]:
    """Return variables that name the assigned GPUs by number.

    Schedulers name GPUs by UUID, and some libraries accept only numbers.
    """
    if not all(name.startswith("GPU-") for name in _assigned()):
        return {}
    numbers = [str(gpu.number) for gpu in visible()]
    if len(numbers) != len(_assigned()):
        return {}
    # nvidia-smi counts in bus order, and CUDA by default does not.
    return {"CUDA_VISIBLE_DEVICES": ",".join(numbers), "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}


def _assigned() -> list[str]:
    return [name.strip() for name in os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")]


def run_here(command: list[str]) -> str:
    if not shutil.which(command[0]):
        return ""
    return subprocess.run(command, capture_output=True, text=True).stdout


def _major(driver: str) -> float:
    major = driver.partition(".")[0]
    return int(major) if major.isdecimal() else float("inf")
