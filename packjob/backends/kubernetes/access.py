"""Check that a cluster is new enough for packjob, and that the user has the needed rights."""

import json
import re

from packjob.backends.kubernetes import preflight
from packjob.backends.kubernetes.client.kubectl import ForbiddenError, Kubectl
from packjob.errors import InputError, PackjobError

OLDEST = (1, 29)

# Rights that only some jobs need, with what does not work without each.
_OPTIONAL = {
    "create services": "a job of several pods cannot be submitted",
    "create secrets": "a job with `secrets:` cannot be submitted",
    "list events": "`packjob why` has less to go on",
}
REMEDY = "Ask the admin for the role `edit` in the namespace, which has all that packjob needs."


def version(kubectl: Kubectl) -> str:
    output = kubectl.check_output("version", "--output=json")
    reported = json.loads(output)["serverVersion"]["gitVersion"]
    if tuple(map(int, re.findall(r"\d+", reported)[:2])) < OLDEST:
        raise PackjobError(
            f"{kubectl.name}: the cluster runs Kubernetes {reported}, and packjob needs "
            f"{'.'.join(map(str, OLDEST))} or later. Ask the admin for a newer one."
        )
    return str(reported).removeprefix("v")


def check_rights(kubectl: Kubectl) -> list[str]:
    """Refuse if a right that every job needs is missing. Return a warning for each other one."""
    optional = [(verb, kind, "") for verb, kind in map(str.split, _OPTIONAL)]
    missing = preflight.missing_rights(kubectl, [*preflight.RIGHTS, *optional])
    if any(right not in _OPTIONAL for right in missing):
        raise ForbiddenError(
            f"{kubectl.name}: you may not {', '.join(missing)} there. Check the context and the "
            f"namespace. {REMEDY}"
        )
    return [f"You may not {right}, so {_OPTIONAL[right]}." for right in missing]


def check_namespace(kubectl: Kubectl) -> None:
    """Refuse a namespace that does not exist. An admin has every right even in such a one."""
    name = kubectl.namespace.name
    if "NotFound" in kubectl.call("get", "namespace", name, "--output=name").stderr:
        raise InputError(f'{kubectl.name}: there is no namespace "{name}". Name an existing one.')
