"""The Kubernetes backend. It needs ordinary rights in one namespace, and installs nothing."""

import os
import posixpath
from collections.abc import Mapping, Sequence
from functools import cache, partial

from packjob import records
from packjob.agent.pods import coordinator
from packjob.backends.base import Backend, Capabilities, RefusedError
from packjob.backends.job_status import JobHandle, JobStatus
from packjob.backends.job_template import SUBMITTED, JobTemplate
from packjob.backends.kubernetes import pods, preflight, steps_account, validation
from packjob.backends.kubernetes.client import events
from packjob.backends.kubernetes.client.kubectl import Kubectl, objects_in
from packjob.backends.kubernetes.client.login import KubeLogin
from packjob.backends.kubernetes.config import Options, SiteTable
from packjob.backends.kubernetes.render import layout, manifests
from packjob.backends.kubernetes.render.layout import Layout
from packjob.backends.kubernetes.render.manifests import Manifests
from packjob.backends.kubernetes.status import machines
from packjob.backends.kubernetes.status.reader import StatusReader
from packjob.backends.kubernetes.transfer import transfer_pod
from packjob.backends.kubernetes.transfer.transport import VolumeTransport
from packjob.backends.machines import Survey
from packjob.errors import InputError, PackjobError
from packjob.spec.plan import Plan
from packjob.spec.resources import Resources
from packjob.spec.site import Site, SiteFile
from packjob.transport import process
from packjob.transport.base import ExecCommand, Login

# The scheduler's message contains one of these if a node would fit the pod once it has room.
_BUSY = ("Insufficient", "Too many pods")


class Kubernetes(Backend):
    capabilities = Capabilities(manages_containers=True, orders_steps=True)
    transport: VolumeTransport

    def __init__(self, transport: VolumeTransport) -> None:
        super().__init__(transport)
        self._kubectl = transport.kubectl
        self._reader = cache(partial(StatusReader, transport))  # by folder

    @classmethod
    def connect(cls, site: SiteFile) -> VolumeTransport:
        table = site.table(SiteTable)
        login = KubeLogin(
            namespace=Kubectl.from_kubeconfig(table).namespace,
            claim=table.claim,
            store=site.store,
            registry=site.registry,
            pull_secrets=table.pull_secrets,
            user=table.user,
            group=table.group,
            fs_group=table.fs_group,
            platform=site.platform,
        )
        return VolumeTransport(login)

    @classmethod
    def reconnect(cls, login: Mapping[str, object] | None) -> VolumeTransport:
        return VolumeTransport(records.parse(login, KubeLogin, "run.json: login"))

    def check_retry(self, run: str, earlier: Login, site: Site) -> None:
        if isinstance(earlier, KubeLogin) and earlier.location != self.transport.login.location:
            raise InputError(
                f"{site.document.place('kubernetes')}: run {run} has the context "
                f"{earlier.namespace.context}, the namespace {earlier.namespace.name} and the "
                f"claim {earlier.claim}, but the site now names others. Put those in its file, "
                f"with the run's kubeconfig, or make a new run with `packjob rerun {run}`."
            )

    def job_access(self, plan: Plan) -> list[str]:
        account = plan.units[0].options_of(Options).service_account
        accounts = [f"the service account {account}"] if account else []
        return [*accounts, "permission to read your other runs on the claim"]

    def validate(self, plan: Plan, site: Site, runtime: str | None) -> str:
        validation.check(plan, site, runtime)
        return "docker"

    def render(self, jobs: Sequence[JobTemplate], site: Site) -> dict[str, str]:
        batch = self._manifests(jobs, site)
        return {manifests.NAME: batch.text(), layout.FILE: records.dumps(batch.layout)}

    def preflight(self, jobs: Sequence[JobTemplate], site: Site) -> None:
        batch = self._manifests(jobs, site)
        if jobs[0].after:
            steps_account.ensure(self._kubectl)
        preflight.check(self._kubectl, batch.jobs(), batch.dependents({}))

    def submit(self, jobs: Sequence[JobTemplate], folder: str, site: Site) -> str:
        """Create the Jobs first, so that a Secret always has an owner. The pods wait for it."""
        batch, secrets = self._manifests(jobs, site), jobs[0].plan.secrets
        if earlier := {it.batch: self._read(it.folder(folder)).indexes for it in jobs[0].after}:
            gates = records.dumps(batch.gates(earlier), is_large=True).encode()
            self.transport.write(folder, f"{SUBMITTED}/{coordinator.FILE}", gates)
        reply = self._kubectl.call("create", "--output=json", objects=batch.jobs())
        values = {name: os.environ[name] for name in secrets}
        if not reply.code and (rest := batch.dependents(values, objects_in(reply.stdout))):
            reply = self._kubectl.call("create", objects=rest)
        if reply.code:
            self._read(folder).remove_all()
            raise RefusedError(str(preflight.refusal(self._kubectl, reply.stderr)))
        return batch.layout.name

    def status(self, folder: str, handles: Sequence[JobHandle]) -> list[JobStatus] | None:
        return self._reader(folder).statuses(handles)

    def cancel(self, folder: str, handles: Sequence[JobHandle], are_all: bool) -> None:
        """Record the cancellation, so that a new pod exits. A Job's indexes cannot be removed."""
        (reader := self._read(folder)).record_cancelled(handles)
        if are_all:
            return reader.remove_all()
        objects, indexes = (
            reader.objects(),
            [i for h in handles for i in reader.indexes[h.position]],
        )
        return reader.remove(
            [*objects.pods(indexes, "Pending", "Running"), *objects.waiting(indexes)]
        )

    def survey(self, folder: str, handle: JobHandle, resources: Resources) -> Survey:
        if (batch_layout := (reader := self._read(folder)).layout) is None:
            return Survey([])
        nodes = machines.capacities(
            self._kubectl, batch_layout.gpu_resource, batch_layout.gpu_label
        )
        objects, indexes = reader.objects(), reader.indexes[handle.position]
        waiting = objects.pods(indexes, "Pending")
        for message in filter(None, map(pods.unschedulable_reason, waiting)):
            if not any(sign in message for sign in _BUSY):
                return Survey(nodes, [message])
            return Survey(nodes, holdup=None if nodes else message)
        jobs = [objects.jobs[name] for name in dict(indexes) if name in objects.jobs]
        return Survey(
            nodes, holdup=next(iter(events.warnings(self._kubectl, waiting or jobs)), None)
        )

    def exec_command(self, folder: str, handle: JobHandle) -> ExecCommand:
        reader = self._read(folder)
        index = reader.indexes[handle.position][handle.member]
        for pod in reader.objects().pods([index], "Running"):
            inside = posixpath.join(folder, handle.folder)
            name, script = pod["metadata"]["name"], f'cd "$1" && {process.BOOTSTRAP}'
            return ExecCommand(transfer_pod.exec_command(self._kubectl, name, script, inside))
        raise PackjobError("the job's pod is not running. See `packjob status`.")

    def _manifests(self, jobs: Sequence[JobTemplate], site: Site) -> Manifests:
        return Manifests(
            jobs, site.file, self.transport.login, Layout.of(jobs, site.file.table(SiteTable))
        )

    def _read(self, folder: str) -> StatusReader:
        (reader := self._reader(folder)).read()
        return reader
