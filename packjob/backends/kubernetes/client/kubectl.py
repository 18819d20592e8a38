"""Call a cluster through kubectl, so that all of the user's kubeconfig applies."""

import functools
import json
import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from typing import Any, Self

from packjob import folders
from packjob.backends.kubernetes.client.login import Namespace
from packjob.backends.kubernetes.config import SiteTable
from packjob.errors import InputError, PackjobError, redacted, suggestion
from packjob.transport.base import Reply

Object = dict[str, Any]

CLIENT = "kubernetes-client 1.34.*"
TIMEOUT_S = 120

_FORBIDDEN = re.compile(r'cannot (\w+) resource "([\w/]+)"')
_BAD_LOGIN = re.compile(
    r"Unauthorized|must be logged in|provide credentials|getting credentials|expired certificate"
)
_NO_ANSWER = re.compile(r"Unable to connect|connection to the server|dial tcp|couldn't get current")


class ForbiddenError(PackjobError):
    """The user's role does not allow the request."""


class Kubectl:
    def __init__(self, namespace: Namespace) -> None:
        self.namespace = namespace
        self.name = f"{namespace.context}/{namespace.name}"
        target = [f"--context={namespace.context}", f"--namespace={namespace.name}"]
        self._flags = [*_file_flags(namespace.kubeconfig), *target]

    @classmethod
    def from_kubeconfig(
        cls, table: SiteTable, how: str = "as kubernetes.context in the site's file"
    ) -> Self:
        """Take what the site leaves unset from the kubeconfig, without contacting the cluster."""
        file = table.kubeconfig and os.path.abspath(os.path.expanduser(table.kubeconfig))  # noqa: PTH100, PTH111 (Path's fails on ~nobody)
        reply = _run([_program(), *_file_flags(file), "config", "view", "--output=json"])
        if reply.code:
            raise InputError(f"the kubeconfig cannot be read: {cause_in(reply.cause)}.")
        config = json.loads(reply.stdout)
        contexts = {each["name"]: each["context"] for each in config.get("contexts") or ()}
        if not contexts:
            raise InputError(
                f"{file or 'your kubeconfig'} has no context. Get one from the cluster's admin, "
                "and save it as ~/.kube/config or name it in KUBECONFIG."
            )
        if (name := table.context or config.get("current-context", "")) not in contexts:
            cause = f'has no context "{name}"' if name else "has no current context"
            raise InputError(
                f"{file or 'your kubeconfig'} {cause}. Name one {how}. {suggestion(name, contexts)}"
            )
        default = contexts[name].get("namespace") or "default"
        return cls(Namespace(table.namespace or default, name, file))

    def command(self, *words: str) -> list[str]:
        return [_program(), *self._flags, *words]

    def hint(self, *words: str) -> str:
        """Return the command as the user would type it, for a message."""
        return f"`{shlex.join(['kubectl', *self._flags, *words])}`"

    def call(self, *words: str, objects: Sequence[Object] = ()) -> Reply:
        """Run kubectl. `objects` are passed on stdin, since they may contain secrets."""
        if not objects:
            return _run(self.command(*words))
        listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
        return _run(self.command(*words, "--filename=-"), listed)

    def check_output(self, *words: str, objects: Sequence[Object] = ()) -> str:
        """Run kubectl and return its stdout, or raise an error if it fails."""
        if (reply := self.call(*words, objects=objects)).code:
            raise self.failure(reply.stderr)
        return reply.stdout

    def get(self, *words: str) -> list[Object]:
        """Return the objects of some kinds or names, leaving out those that do not exist."""
        return objects_in(self.check_output("get", *words, "--ignore-not-found", "--output=json"))

    def failure(self, stderr: str) -> PackjobError:
        """Turn the stderr of a failed kubectl into an error that says what to do."""
        cause = cause_in(stderr)
        if denied := _FORBIDDEN.search(stderr):
            verb, resource = denied.groups()
            where = "in the cluster" if "at the cluster scope" in stderr else "there"
            return ForbiddenError(
                f"{self.name}: you may not {verb} {resource} {where}. Check the context and the "
                "namespace, or ask the admin for that right. packjob needs only the role `edit`."
            )
        works = f"{self.hint('get', 'jobs')} works"
        if _BAD_LOGIN.search(stderr):
            return PackjobError(
                f"{self.name}: your credential has expired or is not accepted: {cause}. "
                f"Log in again, or get a new kubeconfig, until {works}."
            )
        if _NO_ANSWER.search(stderr):
            return PackjobError(f"{self.name} cannot be reached: {cause}. Check that {works}.")
        return PackjobError(f"{self.name}: {cause}. Fix that, or try again later.")


def objects_in(output: str) -> list[Object]:
    """Parse kubectl's output, which is a list, one object, several objects or nothing."""
    found, decoder, rest = [], json.JSONDecoder(), output.lstrip()
    while rest:
        each, end = decoder.raw_decode(rest)
        found += each.get("items", [each])
        rest = rest[end:].lstrip()
    return found


def cause_in(stderr: str) -> str:
    """Return the cause in kubectl's stderr, without the log lines that repeat it."""
    lines = [line for line in stderr.splitlines() if not re.match(r"[EWI]\d{4} |Warning:", line)]
    text = " ".join(" ".join(dict.fromkeys(lines)).split())
    noise = r'error: |Error from server( \(\w+\))?: |error when creating "STDIN": '
    return redacted(re.sub(noise, "", text))[:1000].rstrip(".") or "kubectl gave no cause"


def _file_flags(kubeconfig: str | None) -> list[str]:
    return [f"--kubeconfig={kubeconfig}"] if kubeconfig else []


def _run(command: list[str], stdin: str = "") -> Reply:
    try:
        done = subprocess.run(
            command, input=stdin, capture_output=True, errors="replace", timeout=TIMEOUT_S
        )
    except subprocess.TimeoutExpired:
        return Reply(1, "", f"Unable to connect: no answer in {TIMEOUT_S} s")
    return Reply(done.returncode, done.stdout, done.stderr)


@functools.cache
def _program() -> str:
    if found := shutil.which("kubectl"):
        return found
    from packjob.build.lock import tools
    from packjob.store.cache import Cache

    return str(tools.program(Cache(folders.cache()), CLIENT, "kubectl"))
