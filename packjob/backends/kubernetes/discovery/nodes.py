"""Derive a site's GPU keys and its platform from the cluster's nodes."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from packjob.backends.cluster_info import Setting
from packjob.backends.kubernetes.config import SiteTable
from packjob.backends.kubernetes.status.machines import KubeNode
from packjob.spec.parsing.quantities import size_text

# Where GPU feature discovery does not run, one of these may name the model.
_LABELS = (
    "cloud.google.com/gke-accelerator",
    "karpenter.k8s.aws/instance-gpu-name",
    "k8s.amazonaws.com/accelerator",
)


def with_gpu_keys(nodes: list[KubeNode], usual: SiteTable) -> list[KubeNode]:
    """Return the nodes with the resource and the label that this cluster uses for GPUs."""
    resources = Counter(name for node in nodes for name in node.gpu_resources)
    if not resources:
        return nodes
    resource = max(resources, key=lambda name: (name == usual.gpu_resource, resources[name]))
    own = [node for node in nodes if resource in node.gpu_resources]
    labels = (f"{resource}.product", usual.gpu_label, *_LABELS)
    counts = {label: sum(label in node.labels for node in own) for label in labels}
    label = max(counts, key=counts.__getitem__) if any(counts.values()) else usual.gpu_label
    return [replace(node, gpu_resource=resource, gpu_label=label) for node in nodes]


def processor(nodes: list[KubeNode]) -> str | None:
    """Return the processor of most GPU nodes, or else of most nodes."""
    kinds = Counter(node.labels.get("kubernetes.io/arch") for node in _with_gpus(nodes) or nodes)
    return max(kinds, key=kinds.__getitem__, default=None)


def settings(nodes: list[KubeNode], usual: SiteTable) -> Iterator[Setting]:
    if not (own := _with_gpus(nodes)):
        return
    if (resource := own[0].gpu_resource) != usual.gpu_resource:
        yield Setting("kubernetes.gpu_resource", resource, "The nodes offer GPUs under this name.")
    if (label := own[0].gpu_label) != usual.gpu_label:
        yield Setting("kubernetes.gpu_label", label, "This label names the nodes' GPUs.")
    models = defaultdict(list)
    for node in own:
        models[node.labels.get(label)].append(node)
    if types := {name: _facts(alike) for name, alike in models.items() if name}:
        reason = "From the nodes' labels. A job gets only these types, so add any new ones."
        if None in models:
            reason = f"With these, no job would go to the GPU nodes that lack the label {label}."
        yield Setting(
            "gpu_types", dict(sorted(types.items())), reason, is_suggestion=None in models
        )
    if taints := sorted({taint for node in own for taint in node.untolerated_taints(())}):
        reason = "Some GPU nodes have these taints. Keep those of the nodes that you may use."
        yield Setting("kubernetes.tolerations", taints, reason, is_suggestion=True)


def _with_gpus(nodes: list[KubeNode]) -> list[KubeNode]:
    return [node for node in nodes if node.allocatable[node.gpu_resource]]


def _facts(nodes: list[KubeNode]) -> dict[str, object]:
    """Return the least capability, memory and driver among the nodes of one model."""

    def least(values: Iterable[float | None]) -> float | None:
        return min(filter(None, values), default=None)

    memory = least(node.gpu.memory_mib for node in nodes)
    facts = {
        "capability": least(node.gpu.capability for node in nodes),
        "memory": memory and size_text(memory),
        "driver": least(node.driver for node in nodes),
    }
    return {key: value for key, value in facts.items() if value}
