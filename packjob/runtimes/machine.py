"""What this machine lends to a job: its GPUs, its trust and a few of its variables."""

import os
import shutil
import ssl
import subprocess
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from packjob.archives.entries import CA_BUNDLE
from packjob.node.gpus import Fit, visible
from packjob.sandbox.view import Bind

_NETWORK = ("http_proxy", "https_proxy", "no_proxy", "all_proxy")
_DRIVER = ("libcuda.so", "libcudadebugger.so", "libnvidia-")
DRIVER_FOLDER = "/usr/local/nvidia/lib64"


def variables(patterns: Sequence[str]) -> dict[str, str]:
    return {
        name: value
        for name, value in os.environ.items()
        if name.lower() in _NETWORK or any(fnmatchcase(name, pattern) for pattern in patterns)
    }


def trust() -> list[Bind]:
    """A network that inspects TLS is usable only with the authorities that the machine trusts."""
    bundle = ssl.get_default_verify_paths().cafile or f"/{CA_BUNDLE}"
    return [Bind(Path(bundle), f"/{CA_BUNDLE}")] if Path(bundle).is_file() else []


def gpus(count: int, fit: Fit | None = None) -> list[str]:
    """The UUIDs of the GPUs that a job may have: those that fit it, if there are enough."""
    present = visible() if count else []
    fitting = [gpu for gpu in present if not (fit and fit.problem(gpu))]
    return [gpu.uuid for gpu in (fitting if len(fitting) >= count else present)]


def gpu_devices() -> list[Path]:
    return sorted(Path("/dev").glob("nvidia*"))


def gpu_driver() -> list[Bind]:
    """The driver's libraries must match the kernel's module, so no image can bring them."""
    listing = subprocess.run(["/sbin/ldconfig", "-p"], capture_output=True, text=True).stdout
    rows = [line.split() for line in listing.splitlines() if "x86-64" in line]
    found = {row[0]: Path(row[-1]) for row in reversed(rows) if row[0].startswith(_DRIVER)}
    binds = [Bind(path, f"{DRIVER_FOLDER}/{name}") for name, path in found.items()]
    if tool := shutil.which("nvidia-smi"):
        binds.append(Bind(Path(tool), "/usr/local/bin/nvidia-smi"))
    return binds
