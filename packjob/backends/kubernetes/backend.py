"""Kubernetes, with ordinary rights in one namespace and nothing installed there."""

import os
import posixpath
from collections.abc import Sequence
from functools import cache, partial

from packjob import records
from packjob.backends.base import Job, JobHandle, JobStatus, RefusedError
from packjob.backends.kubernetes import (
    events,
    layout,
    machines,
    manifests,
    pods,
    preflight,
    transfer_pod,
    validation,
)
from packjob.backends.kubernetes.kubectl import objects_in
from packjob.backends.kubernetes.layout import Layout
from packjob.backends.kubernetes.manifests import Manifests
from packjob.backends.kubernetes.status import StatusReader
from packjob.backends.kubernetes.transport import VolumeTransport
from packjob.backends.machines import Survey
from packjob.errors import PackjobError
from packjob.spec.plan import Plan
from packjob.spec.resources import Resources
from packjob.spec.site import Site
from packjob.transport import process
from packjob.transport.base import ExecCommand, Transport

# In the scheduler's verdict, if some node would take the pod once it has room.
_BUSY = ("Insufficient", "Too many pods")


class Kubernetes:
    has_nodes = True
    works_in_place = True
    takes_sif = False

    def __init__(self, host: Transport) -> None:
        assert isinstance(host, VolumeTransport)
        self._host, self._kubectl = host, host.kubectl
        self._watch = cache(partial(StatusReader, host))  # by folder

    def accept(self, plan: Plan, site: Site, runtime: str | None) -> str:
        validation.check(plan, site, runtime)
        return "docker"

    def render(self, jobs: Sequence[Job], site: Site) -> dict[str, str]:
        made = self._manifests(jobs, site)
        return {manifests.NAME: made.text(), layout.FILE: records.dumps(made.layout)}

    def vet(self, jobs: Sequence[Job], site: Site) -> None:
        made = self._manifests(jobs, site)
        preflight.vet(self._kubectl, made.jobs(), made.belongings({}))

    def submit(self, jobs: Sequence[Job], folder: str, site: Site) -> str:
        """The Jobs come first, so that no Secret is ever without an owner. Pods wait for it."""
        made, secrets = self._manifests(jobs, site), jobs[0].plan.secrets
        reply = self._kubectl.call("create", "--output=json", objects=made.jobs())
        values = {name: os.environ[name] for name in secrets}
        if not reply.code and (rest := made.belongings(values, objects_in(reply.stdout))):
            reply = self._kubectl.call("create", objects=rest)
        if reply.code:
            self._read(folder).remove_all()
            raise RefusedError(str(preflight.refusal(self._kubectl, reply.stderr)))
        return made.layout.name

    def observe(self, folder: str, tickets: Sequence[JobHandle]) -> list[JobStatus] | None:
        return self._watch(folder).sightings(tickets)

    def cancel(self, folder: str, tickets: Sequence[JobHandle], are_all: bool) -> None:
        """An index cannot be taken out of a Job, so a pod that starts reads the note and ends."""
        (watch := self._read(folder)).note_cancelled(tickets)
        if are_all:
            return watch.remove_all()
        scene, seats = watch.scene(), [s for t in tickets for s in watch.seats[t.position]]
        return watch.remove(scene.pods(seats, "Pending", "Running"))

    def survey(self, folder: str, ticket: JobHandle, asked: Resources) -> Survey:
        if (made := (watch := self._read(folder)).layout) is None:
            return Survey([])
        nodes = machines.fitting(self._kubectl, made.gpu_resource, made.gpu_label)
        scene, seats = watch.scene(), watch.seats[ticket.position]
        waiting = scene.pods(seats, "Pending")
        for verdict in filter(None, map(pods.unplaced, waiting)):
            if not any(sign in verdict for sign in _BUSY):
                return Survey(nodes, [verdict])
            return Survey(nodes, holdup=None if nodes else verdict)
        jobs = [scene.jobs[name] for name in dict(seats) if name in scene.jobs]
        return Survey(
            nodes, holdup=next(iter(events.warnings(self._kubectl, waiting or jobs)), None)
        )

    def door(self, folder: str, ticket: JobHandle) -> ExecCommand:
        watch = self._read(folder)
        for pod in watch.scene().pods(watch.seats[ticket.position][:1], "Running"):
            inside = posixpath.join(folder, ticket.folder)
            name, script = pod["metadata"]["name"], f'cd "$1" && {process.BOOT}'
            return ExecCommand(transfer_pod.entering(self._kubectl, name, script, inside))
        raise PackjobError("the job's pod has ended. See `packjob status`.")

    def _manifests(self, jobs: Sequence[Job], site: Site) -> Manifests:
        return Manifests(jobs, site.file, self._host.login, Layout.of(jobs, site.file.kubernetes))

    def _read(self, folder: str) -> StatusReader:
        (watch := self._watch(folder)).read()
        return watch
