"""Find what a job gets from this machine: GPUs, CA certificates and some variables."""

import hashlib
import os
import ssl
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from packjob.agent.gpus import Fit, count_amd, run_here, visible
from packjob.build.archives.entries import CA_BUNDLE
from packjob.build.sandbox.view import Bind
from packjob.runtimes.entry import PROXIES
from packjob.store.cache import Cache


def variables(patterns: Sequence[str]) -> dict[str, str]:
    """Return the proxy variables and those that match the patterns."""
    return {
        name: value
        for name, value in os.environ.items()
        if any(fnmatchcase(name, pattern) for pattern in (*PROXIES, *patterns))
    }


def ca_bundle(cache: Cache) -> list[Bind]:
    """Return the mount of this machine's CA bundle, which a proxy that inspects TLS requires.

    It is copied to the cache, because Docker Desktop can bind only the folders that it shares.
    """
    if not (bundle := Path(ssl.get_default_verify_paths().cafile or f"/{CA_BUNDLE}")).is_file():
        return []
    content = bundle.read_bytes()

    def fill(folder: Path) -> None:
        (folder / "bundle.crt").write_bytes(content)
        (folder / "bundle.crt").chmod(0o644)

    folder = cache.folder("certificates", hashlib.sha256(content).hexdigest(), fill)
    return [Bind(folder / "bundle.crt", f"/{CA_BUNDLE}")]


def gpus(count: int, fit: Fit | None = None) -> list[str]:
    """Return the UUIDs of the GPUs that fit a job, or of all GPUs if too few fit.

    AMD's are given by number, which ROCm reads from CUDA_VISIBLE_DEVICES too.
    """
    if not count:
        return []
    if not (present := visible()):
        return list(map(str, range(count_amd(run_here))))
    fitting = [gpu for gpu in present if not (fit and fit.problem(gpu))]
    return [gpu.uuid for gpu in (fitting if len(fitting) >= count else present)]
