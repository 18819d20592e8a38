"""The volume claim that holds a site's store, as a host."""

from collections.abc import Mapping
from contextlib import AbstractContextManager

from packjob.node.protocol import AGENT, SECRETS
from packjob.schedulers.hosts import pipes
from packjob.schedulers.hosts.host import Door
from packjob.schedulers.hosts.logins import KubeLogin
from packjob.schedulers.hosts.pipes import Session
from packjob.schedulers.hosts.remote import Remote
from packjob.schedulers.kubernetes import places
from packjob.schedulers.kubernetes.kubectl import Kubectl
from packjob.schedulers.kubernetes.porter import Porter


class Claim(Remote):
    def __init__(self, login: KubeLogin) -> None:
        self.login, self.kubectl = login, Kubectl(login.namespace)
        self.porter = Porter(self.kubectl, login)
        super().__init__(self.porter, places.store(login.store))

    def _elsewhere(self) -> Mapping[str, str]:
        return {AGENT: places.AGENT, SECRETS: f"{places.SECRETS}/{SECRETS}"}

    def _knock(self, folder: str, door: Door) -> AbstractContextManager[Session]:
        return pipes.started(door.command)
