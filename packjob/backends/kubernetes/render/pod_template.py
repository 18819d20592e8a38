"""The pod that runs a unit's task, or its tasks on one node."""

import posixpath
import re

from packjob.agent import protocol
from packjob.agent.pods.index_mapping import IndexMapping
from packjob.agent.protocol import ADDRESS_VARIABLE, NODE_VARIABLE, PACKING_S
from packjob.backends.job_template import JobTemplate
from packjob.backends.kubernetes import pod_paths, pods
from packjob.backends.kubernetes.client.kubectl import Object
from packjob.backends.kubernetes.client.login import KubeLogin
from packjob.backends.kubernetes.config import Options, SiteTable
from packjob.backends.kubernetes.render import mounts
from packjob.spec.site import SiteFile
from packjob.spec.units import Unit

# A pod's deadline runs while its image is pulled and its inputs are unpacked.
SET_UP_S = 1800


def render(
    job: JobTemplate,
    unit: Unit,
    seating: IndexMapping,
    batch: str,
    keys: SiteFile,
    login: KubeLogin,
) -> Object:
    """`unit` asks as one of its pods does. `batch` names the Service and the Secret."""
    plan, options, asked = job.plan, unit.options_of(Options), unit.resources
    store = pod_paths.store(login.store)
    run = f"{store}/runs/{job.run}"
    volumes, placed = mounts.render(plan.mounts, keys.table(SiteTable))
    volumes += [
        {"name": "tmp", "emptyDir": {}},
        {"name": "shm", "emptyDir": {"medium": "Memory", "sizeLimit": f"{asked.memory_mib}Mi"}},
        *([{"name": "secrets", "secret": {"secretName": batch}}] if plan.secrets else []),
    ]
    size = {
        "cpu": str(asked.cpus * asked.tasks_per_node),
        "memory": f"{asked.memory_mib}Mi",
        "ephemeral-storage": asked.disk_mib and f"{asked.disk_mib}Mi",
        keys.table(SiteTable).gpu_resource: str(asked.gpus) if asked.gpus else None,
    }
    container = {
        "image": job.image,
        "workingDir": posixpath.normpath(f"{run}/{job.batch}"),
        "command": [protocol.PYTHON, *protocol.agent_arguments(job.submitted), "pod"],
        "args": seating.arguments(),
        "env": _variables(asked.gpus),
        "resources": {"requests": size, "limits": size},
        "volumeMounts": [
            pods.mount(pods.STORE, store, pod_paths.in_claim(store), writable=False),
            pods.mount(pods.STORE, run, pod_paths.in_claim(run)),
            pods.mount("tmp", "/tmp"),
            pods.mount("shm", "/dev/shm"),
            *([pods.mount("secrets", pod_paths.SECRETS, writable=False)] if plan.secrets else []),
            *placed,
        ],
    }
    leeway_s = plan.grace_s + SET_UP_S + (plan.deadline_s if seating.leader else 0)
    # Nodes with GPUs usually keep other pods away by a taint of that name.
    taints = [*options.tolerations, *([keys.table(SiteTable).gpu_resource] if asked.gpus else [])]
    return pods.spec(
        login,
        container,
        volumes,
        subdomain=batch if seating.leader else None,
        activeDeadlineSeconds=asked.time_s and asked.time_s + leeway_s,
        terminationGracePeriodSeconds=plan.grace_s + PACKING_S,
        priorityClassName=options.priority_class,
        runtimeClassName=options.runtime_class,
        serviceAccountName=options.service_account,
        automountServiceAccountToken=bool(options.service_account),
        nodeSelector=pods.platform(plan.platform) | options.node_selector,
        affinity=_affinity(unit, keys),
        tolerations=list(map(_toleration, taints)),
    )


def gpu_names(unit: Unit, keys: SiteFile) -> list[str]:
    """The values that a node's label may have. None if any GPU will do."""
    asked, table = unit.resources, keys.gpu_types
    if not asked.gpus or (len(unit.gpu_types) == len(table) and not asked.gpu_type):
        return []
    return [table[name].feature or name for name in unit.gpu_types] or [f"{asked.gpu_type}"]


def _variables(gpus: int) -> list[Object]:
    fields = {NODE_VARIABLE: "spec.nodeName", ADDRESS_VARIABLE: "status.podIP"}
    # An image made for CUDA asks for all of a node's GPUs, unless the device plugin says which.
    values = {"PACKJOB_TMPDIR": "/tmp"} | ({} if gpus else {"NVIDIA_VISIBLE_DEVICES": "void"})
    return [
        *({"name": k, "valueFrom": {"fieldRef": {"fieldPath": v}}} for k, v in fields.items()),
        *({"name": name, "value": value} for name, value in values.items()),
    ]


def _affinity(unit: Unit, keys: SiteFile) -> Object | None:
    if not (names := gpu_names(unit, keys)):
        return None
    test = {"key": keys.table(SiteTable).gpu_label, "operator": "In", "values": names}
    terms = {"nodeSelectorTerms": [{"matchExpressions": [test]}]}
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}


def _toleration(taint: str) -> Object:
    key, value, effect = re.split(r"(?:=([^:]*))?(?::(.*))?$", taint, maxsplit=1)[:3]
    return {
        "key": key,
        "operator": "Equal" if value else "Exists",
        "value": value,
        "effect": effect,
    }
