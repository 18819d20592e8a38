"""Query a Kubernetes namespace for `site add`. No object is created, so no pod is started."""

import os
from pathlib import Path

from packjob.backends.cluster_info import Discovery
from packjob.backends.kubernetes.client.kubectl import Kubectl
from packjob.backends.kubernetes.config import SiteTable
from packjob.backends.kubernetes.discovery import namespace
from packjob.errors import InputError
from packjob.spec.site import SiteFile

_FLAGS = {
    "context": ("NAME", "the context; else the current one."),
    "namespace": ("NAME", "the namespace; else the context's."),
    "kubeconfig": ("FILE", "the kubeconfig; else kubectl's usual one."),
    "claim": ("NAME", "the volume claim for runs."),
}
_CLAIM_OWNER = (
    "The pod may not write to the claim. Set kubernetes.user, group or fs_group to its owner."
)
_REMEDIES = {
    "refused": "Correct the site's `kubernetes` table, or ask the admin what the namespace allows.",
    "denied": _CLAIM_OWNER,
    "queued": "Wait longer with --timeout, or ask the admin about the namespace's quota and queue.",
    "unmet": "Change the request, or the site's kubernetes.tolerations and node_selector.",
    "image": "Check that the nodes reach `registry:`; kubernetes.pull_secrets holds its login.",
    "input": "Correct `mounts:` and kubernetes.volumes in the site's file.",
    "lost": _CLAIM_OWNER,
    "no_gpu": (
        "Set kubernetes.runtime_class if NVIDIA's runtime is not the nodes' default, or ask the "
        "admin whether the device plugin passes the driver to pods."
    ),
}


def _check_flags(given: SiteFile) -> None:
    table = given.table(SiteTable)
    if given.ssh:
        raise InputError("--ssh: Kubernetes is reached through your kubeconfig. Leave it out.")
    if (file := table.kubeconfig) and not Path(os.path.expanduser(file)).is_file():  # noqa: PTH111 (Path's fails on ~nobody)
        raise InputError(f"--kubeconfig: there is no file {file}. Name the one from the admin.")
    Kubectl.from_kubeconfig(table, "with --context")  # so that its error names the flag


def _location(site: SiteFile) -> str:
    table = site.table(SiteTable)
    return "/".join(filter(None, [table.context or "the current context", table.namespace]))


DISCOVERY = Discovery(
    namespace.discover,
    has_login_node=False,
    flags=_FLAGS,
    check_flags=_check_flags,
    location=_location,
    remedies=_REMEDIES,
)
