"""The transport for a store on a persistent volume claim."""

import getpass
import os
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress

from packjob.agent.protocol import AGENT, SECRETS
from packjob.backends.kubernetes import access, pod_paths
from packjob.backends.kubernetes.client.kubectl import Kubectl
from packjob.backends.kubernetes.client.login import KubeLogin
from packjob.backends.kubernetes.transfer.transfer_pod import TransferPod
from packjob.errors import PackjobError
from packjob.transport import process
from packjob.transport.base import ExecCommand, LoginCheck
from packjob.transport.process import Session
from packjob.transport.remote import RemoteTransport


class VolumeTransport(RemoteTransport):
    login: KubeLogin

    def __init__(self, login: KubeLogin) -> None:
        self.login, self.kubectl = login, Kubectl(login.namespace)
        self._user = ""
        self.transfer_pod = TransferPod(self.kubectl, login)
        super().__init__(self.transfer_pod, pod_paths.store(login.store))

    def check_login(self) -> LoginCheck:
        summary = f"kubectl reaches {self.name}, on Kubernetes {access.version(self.kubectl)}"
        return LoginCheck(summary, access.check_rights(self.kubectl), access.REMEDY)

    def user(self) -> str:
        """Ask the cluster. One behind a proxy may not say, and then the name here has to do."""
        if not self._user:
            name = "--output=jsonpath={.status.userInfo.username}"
            reply = self.kubectl.call("auth", "whoami", name)
            self._user = (not reply.code and reply.stdout) or _local_user()
        return self._user

    @contextmanager
    def temporary_store(self, store: str) -> Iterator[None]:
        was_running = self.transfer_pod.is_running()
        try:
            yield
        finally:
            if self.transfer_pod.is_running():  # or else nothing was uploaded
                self.discard(pod_paths.store(store))
            if not was_running:
                with suppress(PackjobError):  # it stops by itself later
                    self.transfer_pod.stop_if_idle()

    def _provided_files(self) -> Mapping[str, str]:
        return {AGENT: pod_paths.AGENT, SECRETS: f"{pod_paths.SECRETS}/{SECRETS}"}

    def _start_exec(
        self, folder: str, exec_command: ExecCommand
    ) -> AbstractContextManager[Session]:
        return process.spawn(exec_command.command)


def _local_user() -> str:
    with suppress(KeyError, OSError):  # the uid has no name
        return getpass.getuser()
    return str(os.getuid())
