"""Build the pod spec that all of packjob's pods share, and read a pod's status."""

import re
from collections.abc import Iterator
from typing import Any

from packjob import platforms, records
from packjob.backends.kubernetes.client.kubectl import Object
from packjob.backends.kubernetes.client.login import KubeLogin
from packjob.backends.kubernetes.config import OWN_PREFIX

CONTAINER = "job"
STORE = "store"  # the claim's name among a pod's volumes
MANAGED = {"app.kubernetes.io/managed-by": "packjob"}
RUN_LABEL, BATCH_LABEL, STORE_LABEL = (OWN_PREFIX + name for name in ("run", "batch", "store"))

PULL_FAILURES = ("ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull")
_START_FAILURES = ("CreateContainerConfigError", "CreateContainerError", "RunContainerError")


def spec(login: KubeLogin, container: Object, volumes: list[Object], **more: object) -> Object:
    """Return a pod spec that meets the `restricted` Pod Security Standard and has no API token."""
    restricted = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
    claim = {"name": STORE, "persistentVolumeClaim": {"claimName": login.claim}}
    return {
        "restartPolicy": "Never",
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "shareProcessNamespace": True,  # so that the pause process reaps orphans
        "imagePullSecrets": [{"name": name} for name in login.pull_secrets],
        "securityContext": {
            "runAsNonRoot": True,
            "runAsUser": login.user,
            "runAsGroup": login.group,
            "fsGroup": login.fs_group,
            "fsGroupChangePolicy": login.fs_group and "OnRootMismatch",
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        **more,
        "containers": [{"name": CONTAINER, **container, "securityContext": restricted}],
        "volumes": [claim, *volumes],
    }


def mount(volume: str, target: str, within: str = "", writable: bool = True) -> Object:
    optional = {"subPath": within or None, "readOnly": None if writable else True}
    return {"name": volume, "mountPath": target, **optional}


def store_label(login: KubeLogin) -> dict[str, str]:
    """Return a label that is equal for all pods that see the claim as the same user."""
    return {STORE_LABEL: records.fingerprint([login.claim, login.user, login.group])[:10]}


def platform(name: str | None) -> dict[str, str]:
    """Return the node selector for a platform."""
    system, processor = (name or platforms.DEFAULT).split("/")
    return {"kubernetes.io/os": system, "kubernetes.io/arch": processor}


def pruned(value: Any) -> Any:
    """Remove the keys whose value is None or []. An empty mapping stays, as `emptyDir` needs."""
    if isinstance(value, dict):
        return {key: pruned(inner) for key, inner in value.items() if inner not in (None, [])}
    return list(map(pruned, value)) if isinstance(value, list) else value


def phase(pod: Object) -> str:
    return str(pod.get("status", {}).get("phase"))


def state(pod: Object, kind: str) -> Object:
    """Return the container's state if it is of that kind: waiting, running or terminated."""
    for status in pod.get("status", {}).get("containerStatuses", ()):
        if status["name"] == CONTAINER:
            return dict(status["state"].get(kind, {}))
    return {}


def conditions(each: Object, kind: str, status: str = "True") -> Iterator[Object]:
    found = each.get("status", {}).get("conditions") or ()
    return (one for one in found if (one["type"], one["status"]) == (kind, status))


def start_error(pod: Object) -> str | None:
    """Return why a pod's container cannot start, if waiting is unlikely to help."""
    waiting = state(pod, "waiting")
    is_faulty = waiting.get("reason") in (*PULL_FAILURES, *_START_FAILURES)
    return f"{waiting['reason']}: {waiting.get('message', '')}" if is_faulty else None


def unschedulable_reason(pod: Object) -> str | None:
    """Return why a pod has no node, without the scheduler's remarks on preemption."""
    messages = (each.get("message", "") for each in conditions(pod, "PodScheduled", "False"))
    return re.split(" preemption:| no new claims", next(messages, ""))[0].rstrip(". ") or None
