"""Reach the claim's files through a small pod, which starts on demand and exits when idle."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from packjob import folders, platforms, progress
from packjob.backends.kubernetes import pod_paths, pods
from packjob.backends.kubernetes.client import events
from packjob.backends.kubernetes.client.kubectl import ForbiddenError, Kubectl, Object, cause_in
from packjob.backends.kubernetes.client.login import KubeLogin
from packjob.errors import PackjobError
from packjob.store.cache import Cache
from packjob.store.registry.reference import Reference
from packjob.transport import process
from packjob.transport.process import Session

IDLE_S = 300
MAX_LIFE_S = 6 * 3600
START_TIMEOUT_S = 180
DELETE_TIMEOUT_S = 20
# Registries and running clusters know the transfer pod as "porter", and mark its commands with
# PACKJOB_ERRAND, so these names stay.
REPOSITORY = "packjob-porter"

_ENDED = ("Succeeded", "Failed")
_SCRIPT = Path(__file__).with_suffix(".sh")
_MARK_BUSY = 'export PACKJOB_ERRAND=1; touch /tmp/used; exec "$@"'
_IS_IDLE = "! grep -qsa PACKJOB_ERRAND /proc/[0-9]*/environ"
# Some clusters demand limits that equal the requests.
_SIZE = {"cpu": "500m", "memory": "128Mi"}


def exec_command(
    kubectl: Kubectl, pod: str, script: str = process.BOOTSTRAP, *words: str
) -> list[str]:
    """Return the command that runs a script in a pod."""
    inside = process.script(script, *words)
    return kubectl.command("exec", "--stdin", pod, f"--container={pods.CONTAINER}", "--", *inside)


class TransferPod:
    def __init__(self, kubectl: Kubectl, login: KubeLogin) -> None:
        self._kubectl, self._login, self.destination = kubectl, login, kubectl.name
        ((self._label, self._value),) = pods.store_label(login).items()
        self._name = f"{REPOSITORY}-{self._value}"
        self._pod: str | None = None

    @contextmanager
    def session(self, command: Sequence[str]) -> Iterator[Session]:
        for is_last in (False, True):
            pod = self._pod = self._pod or self._find_or_start()
            with process.spawn(exec_command(self._kubectl, pod)) as session:
                if has_started := session.start_command(process.script(_MARK_BUSY, *command)):
                    yield session
            if has_started and self._is_exit_of_command(session):
                return
            self._pod, failure = None, self._kubectl.failure(session.stderr)
            if has_started or is_last or isinstance(failure, ForbiddenError):
                raise failure
            # The pod may just have ended, and is then listed as running for a while longer.
            deadline = time.monotonic() + DELETE_TIMEOUT_S
            while pod in self._pods() and time.monotonic() < deadline:
                time.sleep(0.5)

    def is_running(self) -> bool:
        return bool(self._pods())

    def stop_if_idle(self) -> None:
        """Delete the pod now, unless a command is running in it."""
        for pod in self._pods():
            if self._kubectl.call("exec", pod, "--", *process.script(_IS_IDLE)).code == 0:
                self._delete("--cascade=foreground")

    def _delete(self, *flags: str) -> None:
        self._kubectl.check_output("delete", "pod,job", self._name, "--ignore-not-found", *flags)

    def _pods(self) -> list[str]:
        found = self._kubectl.get("pods", f"--selector={self._label}={self._value}")
        return [pod for pod in _running(found) if pod.startswith(self._name)]

    @staticmethod
    def _is_exit_of_command(session: Session) -> bool:
        """Return whether the exit code is the command's, not kubectl's. Drop kubectl's notice."""
        notice = f"command terminated with exit code {session.code}\n"
        is_of_command = session.code == 0 or (notice in session.stderr and session.code != 137)
        session.stderr = session.stderr.replace(notice, "")
        return is_of_command

    def _find_or_start(self) -> str:
        deadline = time.monotonic() + START_TIMEOUT_S
        while True:
            found = self._kubectl.get("jobs,pods", f"--selector={self._label}={self._value}")
            live = [each for each in found if "deletionTimestamp" not in each["metadata"]]
            own = [each for each in live if each["metadata"]["name"].startswith(self._name)]
            for pod in _running(own):
                return pod
            if not own:
                if refusal := self._start():
                    return self._use_job_pod(refusal, live)
            elif any(pods.phase(each) in _ENDED for each in own):
                self._delete()
            elif cause := self._start_error(own, time.monotonic() > deadline):
                self._delete("--wait=false")
                return self._use_job_pod(cause, live)
            time.sleep(0.3)

    def _start_error(self, own: list[Object], is_late: bool) -> str | None:
        for pod in (each for each in own if each["kind"] == "Pod"):
            waiting = pods.unschedulable_reason(pod) or ""
            cause = pods.start_error(pod) or (waiting if "not found" in waiting else "")
            if cause or not is_late:
                return cause
        warnings = "; ".join(events.warnings(self._kubectl, own))
        return warnings or (f"it did not start in {START_TIMEOUT_S} s" if is_late else "")

    def _use_job_pod(self, cause: str, others: list[Object]) -> str:
        """Return a job's pod to read the store through, if the user's jobs use the whole quota."""
        for pod in _running(others) if events.OVER_QUOTA in cause else ():
            progress.say(
                "The namespace's quota is used up, so files are read through a job's pod. "
                "That pod cannot write to another run."
            )
            return pod
        raise PackjobError(
            f"{self.destination}: the transfer pod for the claim {self._login.claim} cannot "
            f"start: {cause.rstrip('.')}. Check the site's `registry:`, kubernetes.pull_secrets "
            "and kubernetes.claim, and the namespace's quota."
        )

    def _start(self) -> str | None:
        """Create the pod, or return why the quota does not allow it.

        It is a bare pod, since clusters such as Nautilus ban Jobs that sleep. Only where the user
        may not create pods does a Job make it.
        """
        pod = self._manifest(self._pushed_image())
        reply = self._kubectl.call("create", objects=[pod])
        if 'cannot create resource "pods"' in reply.stderr:
            reply = self._kubectl.call("create", objects=[_as_job(pod)])
        if events.OVER_QUOTA in reply.stderr:
            return cause_in(reply.stderr)
        if reply.code and "already exists" not in reply.stderr:
            raise self._kubectl.failure(reply.stderr)
        return None

    def _pushed_image(self) -> str:
        from packjob.build.image import bare
        from packjob.store.registry.push import push

        cache, name = Cache(folders.cache()), f"{self._login.registry}".rstrip("/")
        with cache.in_use():
            image = bare.system(self._login.platform or platforms.DEFAULT, cache)
            return push(cache, image, Reference.parse(f"{name}/{REPOSITORY}", "registry"))

    def _manifest(self, image: str) -> Object:
        labels = pods.MANAGED | pods.store_label(self._login)
        container = {
            "image": image,
            "command": process.script(_SCRIPT.read_text().replace("$", "$$"), str(IDLE_S)),
            "resources": {"requests": _SIZE, "limits": _SIZE},
            "volumeMounts": [pods.mount(pods.STORE, pod_paths.CLAIM)],
        }
        selector = pods.platform(self._login.platform)
        spec = pods.spec(
            self._login, container, [], nodeSelector=selector, activeDeadlineSeconds=MAX_LIFE_S
        )
        metadata = {"name": self._name, "labels": labels}
        return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": pods.pruned(spec)}


def _as_job(pod: Object) -> Object:
    template = {"metadata": {"labels": pod["metadata"]["labels"]}, "spec": pod["spec"]}
    spec = {"backoffLimit": 0, "ttlSecondsAfterFinished": 0, "template": template}
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": pod["metadata"], "spec": spec}


def _running(objects: list[Object]) -> list[str]:
    """Return the names of the running pods, the newest first."""
    found = [each["metadata"] for each in objects if pods.phase(each) == "Running"]
    return [each["name"] for each in sorted(found, key=lambda m: m["creationTimestamp"])][::-1]
