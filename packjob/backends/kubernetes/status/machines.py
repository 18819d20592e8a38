"""List a cluster's nodes, and describe their GPUs from the labels of GPU feature discovery."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Self

from packjob.backends.inventory import UNNAMED
from packjob.backends.kubernetes import pods
from packjob.backends.kubernetes.client import listing, quantities
from packjob.backends.kubernetes.client.kubectl import ForbiddenError, Kubectl, Object
from packjob.backends.kubernetes.client.quantities import MIB, ONE
from packjob.backends.machines import Gpu, Machine

_NVIDIA = "nvidia.com/"
_GKE_REPLICAS = "cloud.google.com/gke-max-shared-clients-per-gpu"
_GPU_RESOURCE = re.compile(r"[^/]+/(gpu|mig-\d[^/]*?)(\.shared)?")
_DISK = "ephemeral-storage"
_CONDITION_TAINTS = "node.kubernetes.io/"  # these only repeat a node's conditions


@dataclass(frozen=True)
class KubeNode:
    name: str
    labels: Mapping[str, str]
    is_ready: bool
    is_cordoned: bool
    taints: list[str]  # those that keep pods off, as KEY[=VALUE]:EFFECT
    allocatable: Counter[str]
    gpu_resource: str
    gpu_label: str

    @classmethod
    def parse(cls, node: Object, gpu_resource: str, gpu_label: str) -> Self:
        spec, is_ready = node.get("spec", {}), any(pods.conditions(node, "Ready"))
        is_cordoned = bool(spec.get("unschedulable"))
        taints = [
            f"{each['key']}={each.get('value', '')}".removesuffix("=") + f":{each['effect']}"
            for each in spec.get("taints") or ()
            if each["effect"] != "PreferNoSchedule"
            and not (each["key"].startswith(_CONDITION_TAINTS) and (is_cordoned or not is_ready))
        ]
        return cls(
            name=node["metadata"]["name"],
            labels=node["metadata"].get("labels", {}),
            is_ready=is_ready,
            is_cordoned=is_cordoned,
            taints=taints,
            allocatable=quantities.of(node.get("status", {}).get("allocatable")),
            gpu_resource=gpu_resource,
            gpu_label=gpu_label,
        )

    @property
    def gpu(self) -> Gpu:
        """Describe the node's GPU model. A MIG slice has the capability of the whole GPU."""
        major, minor = (self._number(f"{_NVIDIA}gpu.compute.{each}") for each in ("major", "minor"))
        return Gpu(
            self.labels.get(self.gpu_label) or UNNAMED,
            self._gpu_fact("memory"),
            float(f"{major}.{minor or 0}") if major else None,
            self._cuda("runtime"),
        )

    @property
    def driver(self) -> int | None:
        """Return the driver's major version."""
        return self._cuda("driver")

    @property
    def replicas(self) -> int:
        """Return how many shares each GPU is divided into, by time-slicing or MPS."""
        if self.allocatable[f"{self.gpu_resource}.shared"]:  # the label is about that resource
            return 1
        return self._gpu_fact("replicas") or self._number(_GKE_REPLICAS) or 1

    @property
    def gpu_resources(self) -> list[str]:
        """Return all resource names under which the node offers GPUs or parts of them."""
        return list(filter(_GPU_RESOURCE.fullmatch, +self.allocatable))

    def untolerated_taints(self, tolerations: Collection[str]) -> list[str]:
        """Return the taints that keep off a GPU job, which tolerates its GPU resource's taint."""

        def is_tolerated(taint: str) -> bool:
            pair, _, effect = taint.partition(":")
            key = pair.partition("=")[0]
            forms = (key, pair, f"{key}:{effect}", taint)
            return key == self.gpu_resource or any(form in tolerations for form in forms)

        return [taint for taint in self.taints if not is_tolerated(taint)]

    def machine(self, taken: Counter[str] | None = None) -> Machine:
        """Return what is left after `taken`. Each share of a GPU counts as one, as in a request."""
        left = self.allocatable - (taken or Counter())
        disk_mib = left[_DISK] // MIB if _DISK in self.allocatable else None
        gpus = [self.gpu] * (left[self.gpu_resource] // ONE)
        return Machine(self.name, left["cpu"] // ONE, left["memory"] // MIB, disk_mib, gpus)

    def _gpu_fact(self, fact: str) -> int | None:
        return self._number(f"{self.gpu_resource.removesuffix('.shared')}.{fact}")

    def _cuda(self, part: str) -> int | None:
        """Read a CUDA label, under its current name or its older one."""
        new, old = (self._number(f"{_NVIDIA}cuda.{part}{end}.major") for end in ("-version", ""))
        return new or old

    def _number(self, label: str) -> int | None:
        text = self.labels.get(label, "")
        return int(text) if text.isdecimal() else None


def list_nodes(kubectl: Kubectl, gpu_resource: str, gpu_label: str) -> list[KubeNode] | None:
    """Return the nodes, or None if the user may not list them."""
    try:
        nodes = listing.stream(kubectl, "nodes")
        return [KubeNode.parse(node, gpu_resource, gpu_label) for node in nodes]
    except ForbiddenError:
        return None


def capacities(kubectl: Kubectl, gpu_resource: str, gpu_label: str) -> list[Machine]:
    """Return every node's full size, or no nodes if the user may not list them."""
    return [node.machine() for node in list_nodes(kubectl, gpu_resource, gpu_label) or ()]
