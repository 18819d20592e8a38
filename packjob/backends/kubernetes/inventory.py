"""Read a Kubernetes cluster's GPUs from its nodes and their pods' requests."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress

from packjob import progress
from packjob.backends import inventory
from packjob.backends.inventory import Inventory, Node, Quota, Scope
from packjob.backends.kubernetes.client import listing, quantities
from packjob.backends.kubernetes.client.kubectl import ForbiddenError, Kubectl, Object
from packjob.backends.kubernetes.client.quantities import ONE
from packjob.backends.kubernetes.config import SiteTable
from packjob.backends.kubernetes.status import machines
from packjob.backends.kubernetes.status.machines import KubeNode
from packjob.backends.kubernetes.transfer.transport import VolumeTransport
from packjob.errors import InputError
from packjob.transport.base import Transport

# By node, and then by namespace.
Holdings = dict[str, dict[str, Counter[str]]]

# A pod holds its share from when it is given a node until it ends.
_HOLDING = "spec.nodeName!=,status.phase!=Succeeded,status.phase!=Failed"
_PODS = "pods"


def read(transport: Transport, scope: Scope) -> Inventory:
    if scope.queue:
        raise InputError("--queue: Kubernetes' nodes are in no queue. Choose some with --hosts.")
    assert isinstance(transport, VolumeTransport)
    kubectl, table, notes = transport.kubectl, scope.site.table(SiteTable), []
    nodes = machines.list_nodes(kubectl, table.gpu_resource, table.gpu_label)
    try:
        held, sees_all = _holdings(kubectl, _PODS), True
    except ForbiddenError:
        held, sees_all = _holdings(kubectl, f"namespaces/{kubectl.namespace.name}/{_PODS}"), False
        notes.append(
            "You may not list other namespaces' pods, so what is free is not known, and only what "
            f"{kubectl.namespace.name} holds is shown."
        )
    if nodes is None:
        notes.append(
            "You may not list nodes, so no host is shown, and a GPU's share counts as one."
        )
    return Inventory(
        nodes=[_node(node, held[node.name], table.tolerations) for node in nodes or ()],
        allocations=list(_allocations(held, nodes or (), table.gpu_resource)),
        notes=[*notes, *_other_gpus(nodes or (), table.gpu_resource)],
        quotas=list(_quotas(kubectl, table.gpu_resource)),
        sees_hosts=nodes is not None,
        sees_all_jobs=sees_all,
    )


def requests(pod: Object) -> Counter[str]:
    """Sum a pod's requests. Init containers run in turn, beside the sidecars before them."""
    spec, status = pod["spec"], pod.get("status", {})
    states = (*status.get("containerStatuses", ()), *status.get("initContainerStatuses", ()))
    # A container that is being resized holds the larger of its two sizes.
    granted = {state["name"]: state.get("allocatedResources") for state in states}

    def own(part: Object) -> Counter[str]:
        return quantities.of(part.get("resources", {}).get("requests"))

    def size(container: Object) -> Counter[str]:
        return own(container) | quantities.of(granted.get(container["name"]))

    total, peak = Counter[str](), Counter[str]()
    for container in spec.get("initContainers", ()):
        if container.get("restartPolicy") == "Always":
            total.update(size(container))
        else:
            peak |= total + size(container)
    for container in spec["containers"]:
        total.update(size(container))
    return Counter({**(total | peak), **own(spec), _PODS: ONE}) + quantities.of(
        spec.get("overhead")
    )


def _holdings(kubectl: Kubectl, path: str) -> Holdings:
    held: Holdings = defaultdict(lambda: defaultdict(Counter))
    for pod in listing.stream(kubectl, path, _HOLDING):
        held[pod["spec"]["nodeName"]][pod["metadata"]["namespace"]].update(requests(pod))
    return held


def _node(node: KubeNode, held: dict[str, Counter[str]], tolerations: Collection[str]) -> Node:
    taken = sum(held.values(), Counter[str]())
    whole, left = node.machine(), node.machine(taken)
    is_shared, count = node.replicas > 1, math.ceil(len(whole.gpus) / node.replicas)
    obstacles = [
        *(["cordoned"] if node.is_cordoned else []),
        *(["full"] if 0 < node.allocatable[_PODS] <= taken[_PODS] else []),
        *(f"tainted {taint}" for taint in node.untolerated_taints(tolerations)),
    ]
    return Node(
        name=node.name,
        status=", ".join(["Ready" if node.is_ready else "NotReady", *obstacles]),
        is_open=node.is_ready and not obstacles,
        cpus=whole.cpus,
        cpus_used=min(math.ceil(taken["cpu"] / ONE), whole.cpus),
        gpus=whole.gpus[:count],
        gpus_exclusive=0 if is_shared else len(left.gpus),
        gpus_shared=min(len(left.gpus), count) if is_shared else 0,
        slots=[whole],
        vacancies=[left],
        labels={*node.labels, *map("=".join, node.labels.items())},
    )


def _allocations(
    held: Holdings, nodes: Collection[KubeNode], resource: str
) -> Iterator[inventory.Allocation]:
    """Assume that shares are spread evenly, since Kubernetes does not say which GPU a pod has."""
    shared = {n.name: len(n.machine().gpus) // n.replicas for n in nodes if n.replicas > 1}
    for host, namespaces in held.items():
        for name, own in namespaces.items():
            allocation, gpus = (
                inventory.Allocation(name, host, own["cpu"] / ONE),
                range(own[resource] // ONE),
            )
            if host in shared:
                yield allocation._replace(shared=gpus[: shared[host]])
            else:
                yield allocation._replace(exclusive=gpus)


def _other_gpus(nodes: Collection[KubeNode], resource: str) -> Iterator[str]:
    counts = Counter(name for node in nodes for name in node.gpu_resources if name != resource)
    if others := [f"{name} on {progress.counted(n, 'node')}" for name, n in counts.most_common()]:
        yield (
            f"Only {resource} is counted. There is also {', '.join(others)}, for a site with that "
            "as its kubernetes.gpu_resource."
        )


def _quotas(kubectl: Kubectl, gpu_resource: str) -> Iterator[Quota]:
    with suppress(ForbiddenError):
        for quota in kubectl.get("resourcequotas"):
            used = quota.get("status", {}).get("used", {})
            for resource, limit in quota.get("spec", {}).get("hard", {}).items():
                plain = resource.removeprefix("requests.").removeprefix("limits.")
                if plain in (gpu_resource, "cpu", "memory", _PODS):
                    yield Quota(quota["metadata"]["name"], resource, used.get(resource), limit)
