"""The schedulers by name, and which a site has."""

import importlib
import shutil
from collections.abc import Callable

from packjob.backends.base import Backend
from packjob.errors import InputError, suggestion
from packjob.spec.site import Site
from packjob.transport.base import Transport

SCHEDULERS = {
    "htcondor": "packjob.backends.htcondor.backend:HTCondor",
    "kubernetes": "packjob.backends.kubernetes.backend:Kubernetes",
    "local": "packjob.backends.local.backend:Local",
    "lsf": "packjob.backends.lsf.backend:Lsf",
    "slurm": "packjob.backends.slurm.backend:Slurm",
}

# A command on PATH that gives a scheduler away.
SIGNS = {"condor_submit": "htcondor", "sbatch": "slurm", "bsub": "lsf"}


def usual(site: Site) -> str:
    if site.file.scheduler:
        return site.file.scheduler
    if site.file.ssh:
        raise InputError(
            f"{site.document.name}: it names no scheduler. "
            "Add `scheduler: htcondor`, `slurm` or `lsf`."
        )
    return next((name for sign, name in SIGNS.items() if shutil.which(sign)), "local")


def find(name: str, host: Transport) -> Backend:
    if name not in SCHEDULERS:
        raise InputError(f'there is no scheduler "{name}". {suggestion(name, SCHEDULERS)}')
    module, _, kind = SCHEDULERS[name].partition(":")
    make: Callable[[Transport], Backend] = getattr(importlib.import_module(module), kind)
    return make(host)
