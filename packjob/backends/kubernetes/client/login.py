"""How a Kubernetes site is reached. These fields are stored in run.json."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Namespace:
    name: str
    context: str
    kubeconfig: str | None  # None for kubectl's default


@dataclass(frozen=True)
class KubeLogin:
    """Names the cluster, and has all that a pod needs to reach the store."""

    namespace: Namespace
    claim: str | None
    store: str
    registry: str | None
    pull_secrets: list[str]
    user: int
    group: int
    fs_group: int | None
    platform: str | None

    @property
    def location(self) -> object:
        return self.namespace, self.claim
