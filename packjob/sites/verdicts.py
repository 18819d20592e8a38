"""What the tiny job shows of a site, and what to ask its admin for. Pure."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

from packjob.agent.protocol import AMPLE_SHARED_MEMORY_MIB
from packjob.backends.job_status import State
from packjob.runs.diagnosis.error_patterns import Finding
from packjob.spec.parsing.quantities import size_text, time_text
from packjob.spec.resources import Resources

_NAMESPACES = "Ask the admin to allow unprivileged user namespaces on the nodes"
# A diagnosis's own advice is to retry a run, and this one is gone by then.
_REMEDIES = {
    "queued": "Wait longer with --timeout, try another --queue, or ask the admin what holds it up.",
    "unmet": "Change the request or the site's file, or ask the admin where your jobs may run.",
    "image": "Ask the admin whether the nodes may use this runtime and, for Docker, the registry.",
    "input": "Mend `mounts:` in the site's file, or ask the admin to give the nodes the folder.",
    "start": None,  # its summary holds the remedy
}
_REFUSED = "Ask the admin which account and queue you may use, and set them in the site's file."
_ON_KUBERNETES = {
    "refused": "Mend the site's `kubernetes` table, or ask the admin what the namespace allows.",
    "queued": "Wait longer with --timeout, or ask the admin about the namespace's quota and queue.",
    "unmet": "Change the request, or the site's kubernetes.tolerations and node_selector.",
    "image": "Check that the nodes reach `registry:`; kubernetes.pull_secrets holds its login.",
    "input": "Mend `mounts:` and kubernetes.volumes in the site's file.",
    "lost": (
        "The pod may not write to the claim. Set kubernetes.user, group or fs_group to its owner."
    ),
    "no GPU": (
        "Set kubernetes.runtime_class if NVIDIA's runtime is not the nodes' default, or ask the "
        "admin whether the device plugin passes the driver to pods."
    ),
}
_UNSEEN_STORE = (
    "The nodes may not see packjob's folder. Ask the admin for one that they share with the login "
    "node, and set it as `store:` in the site's file."
)


@dataclass(frozen=True)
class Verdict:
    check: str
    status: Literal["ok", "warning", "failed"]
    detail: str
    remedy: str | None = None


@dataclass(frozen=True)
class Outcome:
    state: State
    host: str | None
    finding: Finding
    stdout: str
    stderr: str
    patience_s: int
    runtime: str
    works_in_place: bool  # whether the nodes work in the store
    mounts: list[str]
    asked: Resources
    scheduler: str | None = None

    @property
    def is_kubernetes(self) -> bool:
        return self.scheduler == "kubernetes"


def fine(check: str, detail: str) -> Verdict:
    return Verdict(check, "ok", detail)


def failed(check: str, detail: str, remedy: str | None = None) -> Verdict:
    return Verdict(check, "failed", detail, remedy)


def of_refusal(message: str, scheduler: str | None) -> Verdict:
    cause, _, rest = message.partition("\n")
    if scheduler == "kubernetes" and "Permission denied" in cause:
        return failed("submission", cause, _ON_KUBERNETES["lost"])
    if "refused the job" not in cause:
        return failed("submission", cause, rest or None)
    remedy = _ON_KUBERNETES["refused"] if scheduler == "kubernetes" else _REFUSED
    return failed("submission", cause, remedy)


def of_job(outcome: Outcome) -> Iterator[Verdict]:
    if outcome.state != State.DONE:
        yield _failure(outcome)
        return
    if (seen := _printed(outcome.stdout)) is None:
        remedy = "Take out any wrapper or option of the site's file that redirects a job's output."
        yield failed("job", "It ended well, but its output did not come back.", remedy)
        return
    yield fine("job", f"it ran on {outcome.host}, and its output came back")
    yield _runtime(outcome)
    if outcome.works_in_place:
        yield fine("store", "the node reads and writes it")
    if outcome.mounts:
        yield fine("mounts", ", ".join(outcome.mounts))
    yield _shared_memory(seen["shared_memory_mib"], outcome.asked)
    if outcome.asked.gpus:
        yield _gpu(seen["gpu"], outcome)


def _failure(outcome: Outcome) -> Verdict:
    found = outcome.finding
    detail = " ".join([found.summary, *found.evidence[-3:]])
    own = _ON_KUBERNETES if outcome.is_kubernetes else {}
    remedy = {**_REMEDIES, **own}.get(found.cause, "Show this to the admin.")
    if outcome.state == State.QUEUED:
        detail = f"It did not start in {time_text(outcome.patience_s)}. {detail}"
    elif "no way of isolating" in detail.lower():
        remedy = f"{_NAMESPACES}, or to install Apptainer there."
    elif outcome.state == State.LOST and outcome.works_in_place and not outcome.stderr:
        remedy = own.get("lost", _UNSEEN_STORE)
    return failed("job", detail, remedy)


def _printed(stdout: str) -> dict[str, Any] | None:
    """A site's prologue and epilogue may print around it."""
    with suppress(ValueError):
        if line := re.search(r'\{"shared_memory_mib".*', stdout):
            return dict(json.loads(line[0]))
    return None


def _runtime(outcome: Outcome) -> Verdict:
    if fallback := re.search(r"bubblewrap cannot start on .*", outcome.stderr):
        return Verdict("runtime", "warning", fallback[0], f"Jobs run all the same. {_NAMESPACES}.")
    if outcome.is_kubernetes:
        return fine("runtime", "the node pulls the image and starts it")
    how = ", in a user namespace" if outcome.runtime == "isolate" else ""
    return fine("runtime", f"{outcome.runtime} enters the image{how}")


def _shared_memory(mib: int, asked: Resources) -> Verdict:
    detail = f"/dev/shm holds {size_text(mib)}"
    if mib >= min(asked.memory_mib, AMPLE_SHARED_MEMORY_MIB):
        return fine("shared memory", detail)
    remedy = (
        "Ask the admin for more. For HTCondor's Docker, that is "
        "`DOCKER_SHM_SIZE = TARGET.DevShmSize ?: 67108864`."
    )
    return Verdict("shared memory", "warning", f"{detail}, too little for a data loader", remedy)


def _gpu(gpu: dict[str, str | None] | None, outcome: Outcome) -> Verdict:
    if gpu is None:
        remedy = "Ask the admin whether the node has NVIDIA's driver, and passes it to containers."
        remedy = _ON_KUBERNETES["no GPU"] if outcome.is_kubernetes else remedy
        return Verdict("GPU", "warning", "nvidia-smi shows the job no GPU", remedy)
    entry = ", ".join(f"{key}: {value}" for key, value in gpu.items() if value and key != "name")
    kind = outcome.asked.gpu_type or "TYPE"
    return fine("GPU", f"{gpu['name']}; for `gpu_types:`, {kind}: {{{entry}}}")
