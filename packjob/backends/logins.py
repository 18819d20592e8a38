"""How a site is reached. A run records it, and so stays reachable when the site's file changes."""

from dataclasses import dataclass

from packjob.spec.site import SiteFile
from packjob.transport.base import Transport
from packjob.transport.local import LocalTransport
from packjob.transport.remote import RemoteTransport
from packjob.transport.ssh import Connection


@dataclass(frozen=True)
class SshLogin:
    ssh: str
    options: list[str]
    store: str

    @property
    def place(self) -> object:
        """Two logins that have the same see the same files."""
        return self.ssh


@dataclass(frozen=True)
class Namespace:
    name: str
    context: str
    kubeconfig: str | None  # None: the user's usual one


@dataclass(frozen=True)
class KubeLogin:
    """With all that a pod needs to reach the store."""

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
    def place(self) -> object:
        return self.namespace, self.claim


Login = SshLogin | KubeLogin


def of_site(keys: SiteFile, scheduler: str | None) -> Login | None:
    """None if its scheduler is on this machine."""
    if scheduler != "kubernetes":
        return SshLogin(keys.ssh, keys.ssh_options, keys.store) if keys.ssh else None
    from packjob.backends.kubernetes.kubectl import Kubectl

    own = keys.kubernetes
    return KubeLogin(
        *(Kubectl.chosen(own).namespace, own.claim, keys.store, keys.registry, own.pull_secrets),
        *(own.user, own.group, own.fs_group, keys.platform),
    )


def host_of(login: Login | None, store: str | None = None) -> Transport:
    """`store` is for a cluster whose login node this machine is."""
    if isinstance(login, KubeLogin):
        from packjob.backends.kubernetes.transport import VolumeTransport

        return VolumeTransport(login)
    return (
        RemoteTransport(Connection(login.ssh, login.options), login.store)
        if login
        else LocalTransport(store)
    )
