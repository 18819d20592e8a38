"""Refuse what cannot work on Kubernetes, judging by the plan and the site's file alone."""

import re

from packjob import progress
from packjob.backends.kubernetes.config import LABEL_REMEDY, LABEL_VALUE, SiteTable
from packjob.backends.kubernetes.render import mounts
from packjob.backends.validation import (
    check_gpu_types,
    check_no_urls,
    check_registry,
    where_to_configure,
)
from packjob.errors import InputError
from packjob.spec.plan import Plan
from packjob.spec.resources import Resources
from packjob.spec.site import Site


def check(plan: Plan, site: Site, runtime: str | None) -> None:
    site_file = site.file
    if runtime not in (None, "docker"):
        raise InputError(
            f"Kubernetes runs the image itself, not with {runtime}. Remove --runtime or `runtime:`."
        )
    check_registry(site, "Kubernetes")
    if not site_file.table(SiteTable).claim:
        raise InputError(
            "the site names no volume claim to keep logs and outputs in. Make one as "
            f"docs/reference/kubernetes.md shows, and put `kubernetes: {{claim: NAME}}` in "
            f"{where_to_configure(site)}."
        )
    for key in ("ssh", "submit_command"):
        if getattr(site_file, key):
            raise InputError(
                f"{site.document.place(key)}: Kubernetes is reached by this machine's kubeconfig. "
                "Remove the key."
            )
    check_no_urls(plan, "Kubernetes")
    for mount in plan.mounts:
        mounts.find(mount, site_file.table(SiteTable).volumes)
    for requested in {each.resources for unit in plan.units for each in unit.requesters}:
        _check_request(requested, site)
    if plan.priority:
        progress.say("Kubernetes has no `priority` by number; use kubernetes.priority_class.")


def _check_request(requested: Resources, site: Site) -> None:
    if requested.exclusive:
        raise InputError(
            "exclusive: Kubernetes cannot keep other pods off a node. Remove it, and ask for all "
            "of a node's CPUs and GPUs."
        )
    lacks_gpu_table = requested.gpus and not site.file.gpu_types
    check_gpu_types(requested, site, "Kubernetes", ("memory", "capability"))
    labels = {"queue": requested.queue, "gpu_type": requested.gpu_type if lacks_gpu_table else None}
    for key, value in labels.items():
        if value and not re.fullmatch(LABEL_VALUE, value):
            raise InputError(f'{key}: "{value}" cannot be the value of a label. {LABEL_REMEDY}')
