"""A small pod through which the claim's files are reached. It comes when needed, and goes again."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from packjob import folders, platforms, progress, records
from packjob.backends.kubernetes import pod_paths, pods
from packjob.backends.kubernetes.client import events
from packjob.backends.kubernetes.client.kubectl import ForbiddenError, Kubectl, Object
from packjob.backends.kubernetes.client.login import KubeLogin
from packjob.errors import PackjobError
from packjob.store.cache import Cache
from packjob.store.registry.reference import Reference
from packjob.transport import process
from packjob.transport.process import Session

IDLE_S = 300
PATIENCE_S = 180
LAG_S = 20
REPOSITORY = "packjob-porter"

_SCRIPT = Path(__file__).with_suffix(".sh")
_ERRAND = 'export PACKJOB_ERRAND=1; touch /tmp/used; exec "$@"'
_IS_IDLE = "! grep -qsa PACKJOB_ERRAND /proc/[0-9]*/environ"
_SIZE = {"cpu": "10m", "memory": "128Mi"}
_LIMITS = _SIZE | {"cpu": "1"}


def store_label(login: KubeLogin) -> dict[str, str]:
    """Of the pods that see the claim as one user does."""
    return {pods.STORE_LABEL: records.fingerprint([login.claim, login.user, login.group])[:10]}


def entering(kubectl: Kubectl, pod: str, script: str = process.BOOTSTRAP, *words: str) -> list[str]:
    inside = process.script(script, *words)
    return kubectl.command("exec", "--stdin", pod, f"--container={pods.CONTAINER}", "--", *inside)


class TransferPod:
    def __init__(self, kubectl: Kubectl, login: KubeLogin) -> None:
        self._kubectl, self._login, self.destination = kubectl, login, kubectl.name
        ((self._label, self._value),) = store_label(login).items()
        self._name = f"packjob-porter-{self._value}"
        self._pod: str | None = None

    @contextmanager
    def session(self, command: Sequence[str]) -> Iterator[Session]:
        for is_last in (False, True):
            pod = self._pod = self._pod or self._summon()
            with process.spawn(entering(self._kubectl, pod)) as session:
                if has_entered := session.start_command(process.script(_ERRAND, *command)):
                    yield session
            if has_entered and self._has_ended_by_itself(session):
                return
            self._pod, failure = None, self._kubectl.failure(session.stderr)
            if has_entered or is_last or isinstance(failure, ForbiddenError):
                raise failure
            # The pod may just have ended, and is then listed as running for a while longer.
            self._kubectl.call("wait", "--for=delete", f"--timeout={LAG_S}s", f"pod/{pod}")

    def is_running(self) -> bool:
        return bool(self._pods())

    def stop_if_idle(self) -> None:
        """Before its time, unless a command is running in it."""
        for pod in self._pods():
            if self._kubectl.call("exec", pod, "--", *process.script(_IS_IDLE)).code == 0:
                self._kubectl.check_output(
                    "delete", "job", self._name, "--ignore-not-found", "--cascade=foreground"
                )

    def _pods(self) -> list[str]:
        found = self._kubectl.get("pods", f"--selector={self._label}={self._value}")
        return [pod for pod in _running(found) if pod.startswith(self._name)]

    @staticmethod
    def _has_ended_by_itself(session: Session) -> bool:
        """kubectl tells the command's failure apart from its own, in a line that is dropped."""
        notice = f"command terminated with exit code {session.code}\n"
        is_own = session.code == 0 or (notice in session.stderr and session.code != 137)
        session.stderr = session.stderr.replace(notice, "")
        return is_own

    def _summon(self) -> str:
        deadline = time.monotonic() + PATIENCE_S
        while True:
            found = self._kubectl.get("jobs,pods", f"--selector={self._label}={self._value}")
            live = [each for each in found if "deletionTimestamp" not in each["metadata"]]
            own = [each for each in live if each["metadata"]["name"].startswith(self._name)]
            for pod in _running(own):
                return pod
            if not own:
                self._start()
            elif cause := self._obstacle(own, time.monotonic() > deadline):
                self._kubectl.call("delete", "job", self._name, "--wait=false")
                return self._stand_in(cause, live)
            time.sleep(0.3)

    def _obstacle(self, own: list[Object], is_late: bool) -> str | None:
        for pod in (each for each in own if each["kind"] == "Pod"):
            unplaced = pods.unplaced(pod) or ""
            cause = pods.fault(pod) or (unplaced if "not found" in unplaced else "")
            if cause or not is_late:
                return cause
        told = "; ".join(events.warnings(self._kubectl, own))
        return told or (f"it did not start in {PATIENCE_S} s" if is_late else "")

    def _stand_in(self, cause: str, others: list[Object]) -> str:
        """Where the user's jobs take up the whole quota, one of theirs can read the store."""
        for pod in _running(others) if events.OVER_QUOTA in cause else ():
            progress.say(
                "The namespace's quota is used up, so files are read through a job's pod. "
                "That cannot write to another run."
            )
            return pod
        raise PackjobError(
            f"{self.destination}: the pod that reaches the claim {self._login.claim} cannot "
            f"start: {cause.rstrip('.')}. Check the site's `registry:`, kubernetes.pull_secrets "
            "and kubernetes.claim, and the namespace's quota."
        )

    def _start(self) -> None:
        reply = self._kubectl.call("create", objects=[self._job(self._pushed_image())])
        if reply.code and "already exists" not in reply.stderr:
            raise self._kubectl.failure(reply.stderr)

    def _pushed_image(self) -> str:
        from packjob.build.image import bare
        from packjob.store.registry.push import push

        cache, name = Cache(folders.cache()), f"{self._login.registry}".rstrip("/")
        with cache.in_use():
            image = bare.system(self._login.platform or platforms.DEFAULT, cache)
            return push(cache, image, Reference.parse(f"{name}/{REPOSITORY}", "registry"))

    def _job(self, image: str) -> Object:
        labels = pods.MANAGED | store_label(self._login)
        container = {
            "image": image,
            "command": process.script(_SCRIPT.read_text().replace("$", "$$"), str(IDLE_S)),
            "resources": {"requests": _SIZE, "limits": _LIMITS},
            "volumeMounts": [pods.mount(pods.STORE, pod_paths.CLAIM)],
        }
        on = pods.platform(self._login.platform)
        spec = pods.pruned(pods.spec(self._login, container, [], nodeSelector=on))
        life = {"backoffLimit": 0, "ttlSecondsAfterFinished": 0}
        return {
            "apiVersion": "batch/v1",
            "kind": "Job",
            "metadata": {"name": self._name, "labels": labels},
            "spec": life | {"template": {"metadata": {"labels": labels}, "spec": spec}},
        }


def _running(objects: list[Object]) -> list[str]:
    """The pods' names, the newest first."""
    found = [each["metadata"] for each in objects if pods.phase(each) == "Running"]
    return [each["name"] for each in sorted(found, key=lambda m: m["creationTimestamp"])][::-1]
