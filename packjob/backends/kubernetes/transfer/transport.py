"""The transport for a store on a persistent volume claim."""

from collections.abc import Mapping
from contextlib import AbstractContextManager

from packjob.agent.protocol import AGENT, SECRETS
from packjob.backends.kubernetes import pod_paths
from packjob.backends.kubernetes.client.kubectl import Kubectl
from packjob.backends.kubernetes.client.login import KubeLogin
from packjob.backends.kubernetes.transfer.transfer_pod import TransferPod
from packjob.transport import process
from packjob.transport.base import ExecCommand
from packjob.transport.process import Session
from packjob.transport.remote import RemoteTransport


class VolumeTransport(RemoteTransport):
    login: KubeLogin

    def __init__(self, login: KubeLogin) -> None:
        self.login, self.kubectl = login, Kubectl(login.namespace)
        self.transfer_pod = TransferPod(self.kubectl, login)
        super().__init__(self.transfer_pod, pod_paths.store(login.store))

    def _provided_files(self) -> Mapping[str, str]:
        return {AGENT: pod_paths.AGENT, SECRETS: f"{pod_paths.SECRETS}/{SECRETS}"}

    def _start_exec(
        self, folder: str, exec_command: ExecCommand
    ) -> AbstractContextManager[Session]:
        return process.spawn(exec_command.command)
