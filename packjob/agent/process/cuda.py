"""Find out whether a job that asked for GPUs can see any."""

from __future__ import annotations

import os
import subprocess
import sys
from pathlib import Path

from .. import gpus
from ..protocol import PRETEND_GPUS_VARIABLE

# It runs in a process of its own, so that the job's variables decide what it finds.
_PROBE = """
import ctypes
driver, count = ctypes.CDLL("libcuda.so.1"), ctypes.c_int()
print(driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count)), count.value)
"""
_NO_DEVICE = 100
_OTHER_VENDORS = ("kfd", "accel*", "dri/renderD*")  # in /dev


def why_no_gpu(env: dict[str, str], needs_nvidia: bool = False) -> str | None:
    """Return why the job sees no GPU, or None if it sees one. The driver decides, if it loads."""
    if PRETEND_GPUS_VARIABLE in {*env, *os.environ}:
        return None
    probe = subprocess.run([sys.executable, "-ISc", _PROBE], env=env, capture_output=True)
    if probe.returncode:
        has_other = any(any(Path("/dev").glob(name)) for name in _OTHER_VENDORS)
        is_there = gpus.visible() or (has_other and not needs_nvidia)
        return None if is_there else "NVIDIA's driver (libcuda.so.1) is not available to it"
    error, count = map(int, probe.stdout.split()[-2:])
    if error not in (0, _NO_DEVICE):
        return f"the driver does not start (CUDA error {error})"
    given = env.get("CUDA_VISIBLE_DEVICES")
    hint = "" if given is None else f' with CUDA_VISIBLE_DEVICES="{given}"'
    return None if count else f"the driver shows no device{hint}"
