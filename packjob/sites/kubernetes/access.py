"""Whether a cluster is new enough for packjob, and lets the user do what it needs."""

import json
import re

from packjob.errors import InputError, PackjobError
from packjob.schedulers.kubernetes.kubectl import ForbiddenError, Kubectl, Object, objects_in

OLDEST = (1, 29)

# With what does not work without each. None: nothing does.
_RIGHTS = {
    **{(verb, "jobs"): None for verb in ("create", "list", "delete")},
    **{(verb, "pods"): None for verb in ("list", "delete")},
    ("create", "pods/exec"): None,
    ("create", "services"): "a job of several pods cannot be submitted",
    ("create", "secrets"): "a job with `secrets:` cannot be submitted",
    ("list", "events"): "`packjob why` can tell less",
}
_REMEDY = "Ask the admin for the role `edit` in the namespace, which has all that packjob needs."


def version(kubectl: Kubectl) -> str:
    told = json.loads(kubectl.must("version", "--output=json"))["serverVersion"]["gitVersion"]
    if tuple(map(int, re.findall(r"\d+", told)[:2])) < OLDEST:
        raise PackjobError(
            f"{kubectl.name}: the cluster runs Kubernetes {told}, and packjob needs "
            f"{'.'.join(map(str, OLDEST))} or later. Ask the admin for a newer one."
        )
    return str(told).removeprefix("v")


def check_rights(kubectl: Kubectl) -> list[str]:
    """Gives a warning for each missing right that only some jobs need."""
    reviews = [_review(*right, kubectl.namespace.name) for right in _RIGHTS]
    answers = objects_in(kubectl.must("create", "--validate=false", "-ojson", objects=reviews))
    pairs = zip(_RIGHTS.items(), answers, strict=True)
    lacks = {
        " ".join(right): loss for (right, loss), told in pairs if not told["status"]["allowed"]
    }
    if None in lacks.values():
        raise ForbiddenError(
            f"{kubectl.name}: you may not {', '.join(lacks)} there. Check the context and the "
            f"namespace. {_REMEDY}"
        )
    return [f"You may not {right}, so {loss}. {_REMEDY}" for right, loss in lacks.items()]


def check_namespace(kubectl: Kubectl) -> None:
    """An admin has every right also in one that is not there."""
    name = kubectl.namespace.name
    if "NotFound" in kubectl.call("get", "namespace", name, "--output=name").stderr:
        raise InputError(f'{kubectl.name}: there is no namespace "{name}". Name one that there is.')


def _review(verb: str, kind: str, namespace: str) -> Object:
    """The cluster answers it, and does not keep it."""
    resource, _, part = kind.partition("/")
    asked = {"verb": verb, "group": "batch" * (resource == "jobs"), "namespace": namespace}
    return {
        "apiVersion": "authorization.k8s.io/v1",
        "kind": "SelfSubjectAccessReview",
        "spec": {"resourceAttributes": asked | {"resource": resource, "subresource": part}},
    }
