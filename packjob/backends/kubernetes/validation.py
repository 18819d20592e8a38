"""What cannot work on Kubernetes, as far as the plan and the site's file tell."""

import re

from packjob import progress
from packjob.backends.kubernetes.config import LABEL_REMEDY, LABEL_VALUE, SiteTable
from packjob.backends.kubernetes.render import mounts
from packjob.backends.validation import check_no_urls
from packjob.errors import InputError
from packjob.spec.plan import Plan
from packjob.spec.resources import Resources
from packjob.spec.site import Site, path_of


def check(plan: Plan, site: Site, runtime: str | None) -> None:
    keys = site.file
    where = site.document.name if site.name else f"{path_of('NAME')}, and pass --site NAME"
    if runtime not in (None, "docker"):
        raise InputError(f"Kubernetes enters the image itself, not by {runtime}. Name no runtime.")
    if not keys.registry:
        raise InputError(
            "the site names no registry for Kubernetes to pull the image from. Put a line like "
            f"`registry: registry.example.org/you` in {where}."
        )
    if not keys.table(SiteTable).claim:
        raise InputError(
            "the site names no volume claim to keep logs and outputs in. Make one as "
            f"docs/kubernetes.md shows, and put `kubernetes: {{claim: NAME}}` in {where}."
        )
    for key in ("ssh", "submit_command"):
        if getattr(keys, key):
            raise InputError(
                f"{site.document.place(key)}: Kubernetes is reached by this machine's kubeconfig. "
                "Remove the key."
            )
    check_no_urls(plan, "Kubernetes")
    for mount in plan.mounts:
        mounts.find(mount, keys.table(SiteTable).volumes)
    for asked in {each.resources for unit in plan.units for each in unit.requesters}:
        _check_request(asked, site)
    if plan.priority:
        progress.say("Kubernetes has no `priority` by number; use kubernetes.priority_class.")


def _check_request(asked: Resources, site: Site) -> None:
    if asked.exclusive:
        raise InputError(
            "exclusive: Kubernetes cannot keep other pods off a node. Remove it, and ask for all "
            "of a node's CPUs and GPUs."
        )
    is_untabled = asked.gpus and not site.file.gpu_types
    if is_untabled and (asked.gpu_memory_mib or asked.gpu_capability):
        raise InputError(
            "Kubernetes picks a GPU only by its name. Ask with --gpu-type instead, or have "
            "`packjob site add` describe the cluster's GPUs under `gpu_types:`."
        )
    labels = {"queue": asked.queue, "gpu_type": asked.gpu_type if is_untabled else None}
    for key, value in labels.items():
        if value and not re.fullmatch(LABEL_VALUE, value):
            raise InputError(f'{key}: "{value}" cannot be the value of a label. {LABEL_REMEDY}')
