"""The schedulers by name, and which a site has."""

import importlib
import shutil
from collections.abc import Callable

from packjob.errors import InputError, suggestion
from packjob.schedulers.hosts.host import Host
from packjob.schedulers.scheduler import Scheduler
from packjob.spec.site import Site

SCHEDULERS = {
    "htcondor": "packjob.schedulers.htcondor.scheduler:HTCondor",
    "kubernetes": "packjob.schedulers.kubernetes.scheduler:Kubernetes",
    "local": "packjob.schedulers.local.scheduler:Local",
    "lsf": "packjob.schedulers.lsf.scheduler:Lsf",
    "slurm": "packjob.schedulers.slurm.scheduler:Slurm",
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


def find(name: str, host: Host) -> Scheduler:
    if name not in SCHEDULERS:
        raise InputError(f'there is no scheduler "{name}". {suggestion(name, SCHEDULERS)}')
    module, _, kind = SCHEDULERS[name].partition(":")
    make: Callable[[Host], Scheduler] = getattr(importlib.import_module(module), kind)
    return make(host)
