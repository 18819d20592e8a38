"""Refuse what several schedulers cannot run."""

from collections.abc import Sequence

from packjob.errors import InputError
from packjob.spec.plan import Plan
from packjob.spec.resources import Resources
from packjob.spec.site import Site, path_of
from packjob.spec.tables.gpus import is_a


def check_single_task(plan: Plan, scheduler: str) -> None:
    """Refuse a job of several tasks, for a scheduler that gives a job one slot."""
    for unit in plan.units:
        if (tasks := unit.resources.tasks) > 1:
            raise InputError(
                f"{unit.name if plan.swept else 'the job'} has {tasks} tasks, and {scheduler} runs "
                "only one. Use Slurm, LSF or Kubernetes, or pass --nodes 1 --tasks-per-node 1."
            )


def check_no_urls(plan: Plan, scheduler: str) -> None:
    """Refuse inputs that are URLs, for a scheduler that does not download them."""
    for url in plan.urls:
        raise InputError(
            f"inputs: only HTCondor downloads {url}, and {scheduler} does not. Download the file "
            "and list its path, or mount it."
        )


def check_gpu_types(asked: Resources, site: Site, scheduler: str, facts: Sequence[str]) -> None:
    """Refuse to choose a GPU by one of the `facts`, unless the site's file gives it."""
    wanted = {"memory": asked.gpu_memory_mib, "capability": asked.gpu_capability}
    table = site.file.gpu_types
    names = [name for name in table if not asked.gpu_type or is_a(asked.gpu_type, name)]
    for fact in (fact for fact in facts if asked.gpus and wanted[fact]):
        unknown = [name for name in names if not getattr(table[name], fact)]
        if unknown or not table:
            raise InputError(
                f"{scheduler} cannot be asked for a GPU's {fact}. Ask with --gpu-type instead, or "
                f"give the `{fact}` of {', '.join(unknown) or 'each GPU'} under `gpu_types:` in "
                f"{where_to_configure(site)}."
            )


def check_registry(site: Site, puller: str, alternative: str = "") -> None:
    """Refuse a site without a registry, for a scheduler whose nodes pull the image."""
    if not site.file.registry:
        raise InputError(
            f"the site names no registry for {puller} to pull the image from. Put a line like "
            f"`registry: registry.example.org/you` in {where_to_configure(site)}{alternative}."
        )


def where_to_configure(site: Site) -> str:
    """Name the site's file for an error message, or say how to make one."""
    return site.document.name if site.name else f"{path_of('NAME')} and pass --site NAME"
