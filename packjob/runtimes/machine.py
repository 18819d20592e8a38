"""Find what a job gets from this machine: GPUs, CA certificates and some variables."""

import os
import ssl
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from packjob.agent.gpus import Fit, visible
from packjob.build.archives.entries import CA_BUNDLE
from packjob.build.sandbox.view import Bind
from packjob.runtimes.entry import PROXIES


def variables(patterns: Sequence[str]) -> dict[str, str]:
    """Return the proxy variables and those that match the patterns."""
    return {
        name: value
        for name, value in os.environ.items()
        if any(fnmatchcase(name, pattern) for pattern in (*PROXIES, *patterns))
    }


def ca_bundle() -> list[Bind]:
    """Return the mount of this machine's CA bundle, which a proxy that inspects TLS requires."""
    bundle = ssl.get_default_verify_paths().cafile or f"/{CA_BUNDLE}"
    return [Bind(Path(bundle), f"/{CA_BUNDLE}")] if Path(bundle).is_file() else []


def gpus(count: int, fit: Fit | None = None) -> list[str]:
    """Return the UUIDs of the GPUs that fit a job, or of all GPUs if too few fit."""
    present = visible() if count else []
    fitting = [gpu for gpu in present if not (fit and fit.problem(gpu))]
    return [gpu.uuid for gpu in (fitting if len(fitting) >= count else present)]
