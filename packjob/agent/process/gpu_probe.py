"""Print the use of a job's GPUs again and again, as a line of JSON each time.

This runs as a program of its own, so that a driver that hangs or crashes cannot harm the job.
Usage: gpu_probe.py COUNT, where COUNT is the number of GPUs that the job has asked for.
"""

from __future__ import annotations

import ctypes
import json
import os
import signal
import sys
import time
import uuid

FIRST_PAUSE_S, LONGEST_PAUSE_S = 0.25, 5


class _Utilization(ctypes.Structure):
    _fields_ = (("gpu", ctypes.c_uint), ("memory", ctypes.c_uint))


class _Memory(ctypes.Structure):
    _fields_ = tuple((name, ctypes.c_ulonglong) for name in ("total", "free", "used"))


def main() -> None:
    for number in (signal.SIGUSR1, signal.SIGUSR2):  # a scheduler may send them to every process
        signal.signal(number, signal.SIG_IGN)
    nvml, uuids = ctypes.CDLL("libnvidia-ml.so.1"), _uuids_from_a_child()
    # If it sees more than it has asked for, some may be another job's.
    if not 0 < len(uuids) <= int(sys.argv[1]) or nvml.nvmlInit_v2():
        return
    handles, pause = [_handle(nvml, each) for each in uuids], FIRST_PAUSE_S
    while True:
        print(json.dumps([_reading(nvml, handle) for handle in handles]), flush=True)
        time.sleep(pause)
        pause = min(pause * 1.2, LONGEST_PAUSE_S)


def _uuids_from_a_child() -> list[str]:
    """Ask CUDA in a process that then ends, since CUDA holds memory once it has started."""
    reader, writer = os.pipe()
    if not (child := os.fork()):
        try:
            os.write(writer, " ".join(_uuids()).encode())
        finally:
            os._exit(0)
    os.close(writer)
    os.waitpid(child, 0)
    return os.read(reader, 1 << 16).decode().split()


def _uuids() -> list[str]:
    """NVML lists the whole node's GPUs, and in another order. Only CUDA knows the job's own."""
    cuda, count, device = ctypes.CDLL("libcuda.so.1"), ctypes.c_int(), ctypes.c_int()
    if cuda.cuInit(0) or cuda.cuDeviceGetCount(ctypes.byref(count)):
        return []
    # For a MIG instance, the older function gives the UUID of the whole GPU.
    get_uuid = getattr(cuda, "cuDeviceGetUuid_v2", None) or cuda.cuDeviceGetUuid
    found, text = [], ctypes.create_string_buffer(16)
    for number in range(count.value):
        if cuda.cuDeviceGet(ctypes.byref(device), number) or get_uuid(text, device):
            return []
        found.append(str(uuid.UUID(bytes=text.raw)))
    return found


def _handle(nvml: ctypes.CDLL, name: str) -> ctypes.c_void_p:
    handle = ctypes.c_void_p()
    for kind in ("GPU", "MIG"):
        if not nvml.nvmlDeviceGetHandleByUUID(f"{kind}-{name}".encode(), ctypes.byref(handle)):
            return handle
    sys.exit()


def _reading(nvml: ctypes.CDLL, handle: ctypes.c_void_p) -> list[int | None]:
    """Return the use in percent, and the used and the total MiB. MIG reports no use."""
    rates, memory = _Utilization(), _Memory()
    has_rates = not nvml.nvmlDeviceGetUtilizationRates(handle, ctypes.byref(rates))
    percent = min(rates.gpu, 100) if has_rates else None
    if nvml.nvmlDeviceGetMemoryInfo(handle, ctypes.byref(memory)):
        return [percent, None, None]
    return [percent, memory.used >> 20, memory.total >> 20]


if __name__ == "__main__":
    main()
