"""Whether a cluster is new enough for packjob, and lets the user do what it needs."""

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
    "list events": "`packjob why` can tell less",
}
REMEDY = "Ask the admin for the role `edit` in the namespace, which has all that packjob needs."


def version(kubectl: Kubectl) -> str:
    told = json.loads(kubectl.check_output("version", "--output=json"))["serverVersion"][
        "gitVersion"
    ]
    if tuple(map(int, re.findall(r"\d+", told)[:2])) < OLDEST:
        raise PackjobError(
            f"{kubectl.name}: the cluster runs Kubernetes {told}, and packjob needs "
            f"{'.'.join(map(str, OLDEST))} or later. Ask the admin for a newer one."
        )
    return str(told).removeprefix("v")


def check_rights(kubectl: Kubectl) -> list[str]:
    """Gives a warning for each missing right that only some jobs need."""
    optional = [(verb, kind, "") for verb, kind in map(str.split, _OPTIONAL)]
    lacks = preflight.missing_rights(kubectl, [*preflight.RIGHTS, *optional])
    if any(right not in _OPTIONAL for right in lacks):
        raise ForbiddenError(
            f"{kubectl.name}: you may not {', '.join(lacks)} there. Check the context and the "
            f"namespace. {REMEDY}"
        )
    return [f"You may not {right}, so {_OPTIONAL[right]}." for right in lacks]


def check_namespace(kubectl: Kubectl) -> None:
    """An admin has every right also in one that is not there."""
    name = kubectl.namespace.name
    if "NotFound" in kubectl.call("get", "namespace", name, "--output=name").stderr:
        raise InputError(f'{kubectl.name}: there is no namespace "{name}". Name one that there is.')
