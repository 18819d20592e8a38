"""What this machine lends to a job: its GPUs, its trust and a few of its variables."""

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
    return {
        name: value
        for name, value in os.environ.items()
        if any(fnmatchcase(name, pattern) for pattern in (*PROXIES, *patterns))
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
