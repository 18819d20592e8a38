"""Write the spec of the pod that runs a unit's task, or all of its tasks on one node."""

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
from packjob.runtimes.runtime import gpu_variables
from packjob.spec.site import SiteFile
from packjob.spec.units import Unit

# A pod's deadline runs while its image is pulled and its inputs are unpacked.
SET_UP_S = 1800


def render(
    job: JobTemplate,
    unit: Unit,
    mapping: IndexMapping,
    batch: str,
    site_file: SiteFile,
    login: KubeLogin,
) -> Object:
    """Return the pod spec. `unit` has one pod's request. `batch` names the Service and Secret."""
    plan, options, requested = job.plan, unit.options_of(Options), unit.resources
    store = pod_paths.store(login.store)
    run = f"{store}/runs/{job.run}"
    volumes, volume_mounts = mounts.render(plan.mounts, site_file.table(SiteTable))
    volumes += [
        {"name": "tmp", "emptyDir": {}},
        {"name": "shm", "emptyDir": {"medium": "Memory", "sizeLimit": f"{requested.memory_mib}Mi"}},
        *([{"name": "secrets", "secret": {"secretName": batch}}] if plan.secrets else []),
    ]
    size = {
        "cpu": str(requested.cpus * requested.tasks_per_node),
        "memory": f"{requested.memory_mib}Mi",
        "ephemeral-storage": requested.disk_mib and f"{requested.disk_mib}Mi",
        site_file.table(SiteTable).gpu_resource: str(requested.gpus) if requested.gpus else None,
    }
    container = {
        "image": job.image,
        "workingDir": posixpath.normpath(f"{run}/{job.batch}"),
        "command": [protocol.PYTHON, *protocol.agent_arguments(job.submitted), "pod"],
        "args": mapping.arguments(),
        "env": _variables(requested.gpus, job.image_env),
        "resources": {"requests": size, "limits": size},
        "volumeMounts": [
            pods.mount(pods.STORE, store, pod_paths.in_claim(store), writable=False),
            pods.mount(pods.STORE, run, pod_paths.in_claim(run)),
            pods.mount("tmp", "/tmp"),
            pods.mount("shm", "/dev/shm"),
            *([pods.mount("secrets", pod_paths.SECRETS, writable=False)] if plan.secrets else []),
            *volume_mounts,
        ],
    }
    leeway_s = plan.grace_s + SET_UP_S + (plan.deadline_s if mapping.leader else 0)
    # Nodes with GPUs usually keep other pods away by a taint of that name.
    taints = [
        *options.tolerations,
        *([site_file.table(SiteTable).gpu_resource] if requested.gpus else []),
    ]
    return pods.spec(
        login,
        container,
        volumes,
        subdomain=batch if mapping.leader else None,
        activeDeadlineSeconds=requested.time_s and requested.time_s + leeway_s,
        terminationGracePeriodSeconds=plan.grace_s + PACKING_S,
        priorityClassName=options.priority_class,
        runtimeClassName=options.runtime_class,
        serviceAccountName=options.service_account,
        automountServiceAccountToken=bool(options.service_account),
        nodeSelector=pods.platform(plan.platform) | options.node_selector,
        affinity=_affinity(unit, site_file),
        tolerations=list(map(toleration, taints)),
    )


def gpu_names(unit: Unit, site_file: SiteFile) -> list[str]:
    """Return the values that a node's GPU label may have, or none if any GPU will do."""
    requested, table = unit.resources, site_file.gpu_types
    if not requested.gpus or (len(unit.gpu_types) == len(table) and not requested.gpu_type):
        return []
    return [table[name].feature or name for name in unit.gpu_types] or [f"{requested.gpu_type}"]


def _variables(gpus: int, image_env: dict[str, str]) -> list[Object]:
    fields = {NODE_VARIABLE: "spec.nodeName", ADDRESS_VARIABLE: "status.podIP"}
    # A CUDA image gets all of a node's GPUs, unless the device plugin assigns some to it.
    for_gpus = gpu_variables(image_env) if gpus else {"NVIDIA_VISIBLE_DEVICES": "void"}
    values = {"PACKJOB_TMPDIR": "/tmp"} | for_gpus
    return [
        *({"name": k, "valueFrom": {"fieldRef": {"fieldPath": v}}} for k, v in fields.items()),
        *({"name": name, "value": value} for name, value in values.items()),
    ]


def _affinity(unit: Unit, site_file: SiteFile) -> Object | None:
    if not (names := gpu_names(unit, site_file)):
        return None
    expression = {"key": site_file.table(SiteTable).gpu_label, "operator": "In", "values": names}
    terms = {"nodeSelectorTerms": [{"matchExpressions": [expression]}]}
    return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}


def toleration(taint: str) -> Object:
    key, value, effect = re.split(r"(?:=([^:]*))?(?::(.*))?$", taint, maxsplit=1)[:3]
    return {
        "key": key,
        "operator": "Equal" if value else "Exists",
        "value": value,
        "effect": effect,
    }
