"""List a remote machine's CPUs, memory and GPUs."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from packjob.agent import gpus
from packjob.backends.machines import Gpu, Machine
from packjob.spec.tables.gpus import is_a
from packjob.spec.units import Role, Unit
from packjob.transport import process
from packjob.transport.base import Transport

_SIZES = "uname -n && nproc && sed -n 's/^MemTotal: *\\([0-9]*\\).*/\\1/p' /proc/meminfo"


@dataclass(frozen=True)
class Device:
    id: str  # for CUDA_VISIBLE_DEVICES
    gpu: Gpu
    nvidia: gpus.Gpu | None = None

    def fits(self, part: Unit | Role) -> bool:
        """A fact that the driver does not report rules nothing out."""
        asked, gpu = part.resources, self.gpu
        return not (
            (asked.gpu_type and not is_a(asked.gpu_type, gpu.name))
            or (gpu.memory_mib and gpu.memory_mib < (asked.gpu_memory_mib or 0))
            or (gpu.capability and gpu.capability < float(asked.gpu_capability or 0))
            or (part.gpu_fit and (self.nvidia is None or part.gpu_fit.problem(self.nvidia)))
        )


@dataclass(frozen=True)
class Hardware:
    machine: Machine
    devices: list[Device]

    @classmethod
    def of(cls, transport: Transport) -> Self:
        def run(command: list[str]) -> str:  # WSL keeps nvidia-smi off the PATH of ssh
            script = process.script('PATH=$PATH:/usr/lib/wsl/lib; exec "$@"', *command)
            return transport.run(".", script).stdout

        name, cpus, kib = transport.run(".", ["sh", "-c", _SIZES]).output_of("nproc").split()
        devices = _nvidia(run) or [
            Device(str(number), Gpu("AMD GPU")) for number in range(gpus.count_amd(run))
        ]
        found = [device.gpu for device in devices]
        return cls(Machine(name, int(cpus), int(kib) >> 10, None, found), devices)

    def fitting(self, unit: Unit) -> list[Device]:
        parts = [part for part in unit.requesters if part.resources.gpus]
        return [device for device in self.devices if all(map(device.fits, parts))]


def _nvidia(run: Callable[[list[str]], str]) -> list[Device]:
    if not (present := gpus.listed(run)):
        return []
    rows = (
        (row[0], re.fullmatch(r"(\d+) MiB", row[-1])) for row in gpus.query(run, "memory.total")
    )
    memory = {uuid: int(found[1]) for uuid, found in rows if found}
    return [
        Device(it.uuid, Gpu(it.name, memory.get(it.uuid), float(it.capability or 0) or None), it)
        for it in present
    ]
