"""Turn the outcome of `site check`'s job into results, each with what to do about it."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

from packjob.agent.protocol import AMPLE_SHARED_MEMORY_MIB
from packjob.backends import registry
from packjob.backends.job_status import FailureReason, State
from packjob.runs.diagnosis.error_patterns import Finding
from packjob.sites import discovery
from packjob.spec.parsing.quantities import size_text, time_text
from packjob.spec.resources import Resources

_FALLBACK = re.compile(r"bubblewrap cannot start on .*")
_NAMESPACES = "Ask the admin to allow unprivileged user namespaces on the nodes"
# These replace the advice of `packjob why`, which is about a run that has been removed by then.
_REMEDIES = {
    "queued": "Wait longer with --timeout, try another --queue, or ask the admin what holds it up.",
    "unmet": "Change the request or the site's file, or ask the admin where your jobs may run.",
    "image": "Ask the admin whether the nodes may use this runtime and, for Docker, the registry.",
    "input": "Correct `mounts:` in the site's file, or ask the admin to give the nodes the folder.",
    "start": None,  # its summary holds the remedy
}
_REFUSED = "Ask the admin which account and queue you may use, and set them in the site's file."
_UNSEEN_STORE = (
    "The nodes may not see packjob's folder. Ask the admin for one that they share with the login "
    "node, and set it as `store:` in the site's file."
)
_NO_GPU = "Ask the admin whether the node has NVIDIA's driver, and passes it to containers."


@dataclass(frozen=True)
class CheckResult:
    check: str
    status: Literal["ok", "warning", "failed"]
    detail: str
    remedy: str | None = None


@dataclass(frozen=True)
class Outcome:
    """Holds what happened to the test job, and what it asked for."""

    state: State
    host: str | None
    finding: Finding
    stdout: str
    stderr: str
    timeout_s: int
    runtime: str
    works_in_place: bool  # whether the nodes work in the store
    mounts: list[str]
    asked: Resources
    scheduler: str | None = None


def passed(check: str, detail: str) -> CheckResult:
    return CheckResult(check, "ok", detail)


def failed(check: str, detail: str, remedy: str | None = None) -> CheckResult:
    return CheckResult(check, "failed", detail, remedy)


def of_refusal(message: str, scheduler: str | None) -> CheckResult:
    cause, _, rest = message.partition("\n")
    own = _backend_remedies(scheduler)
    if "Permission denied" in cause and "denied" in own:
        return failed("submission", cause, own["denied"])
    if "refused the job" not in cause:
        return failed("submission", cause, rest or None)
    return failed("submission", cause, own.get("refused", _REFUSED))


def of_job(outcome: Outcome) -> Iterator[CheckResult]:
    if outcome.state != State.DONE:
        yield _failure(outcome)
        return
    if (seen := _probe_output(outcome.stdout)) is None:
        remedy = "Take out any wrapper or option of the site's file that redirects a job's output."
        yield failed("job", "It succeeded, but its output did not come back.", remedy)
        return
    yield passed("job", f"it ran on {outcome.host}, and its output came back")
    yield _runtime(outcome)
    if outcome.works_in_place:
        yield passed("store", "the node reads and writes it")
    if outcome.mounts:
        yield passed("mounts", ", ".join(outcome.mounts))
    yield _shared_memory(seen["shared_memory_mib"], outcome)
    if outcome.asked.gpus:
        yield from _gpus(seen, outcome)


def _backend_remedies(scheduler: str | None) -> Mapping[str, str]:
    own = discovery.by_backend().get(scheduler or "")
    return own.remedies if own else {}


def _failure(outcome: Outcome) -> CheckResult:
    found = outcome.finding
    detail = " ".join([found.summary, *found.evidence[-3:]])
    own = _backend_remedies(outcome.scheduler)
    remedy = {**_REMEDIES, **own}.get(found.cause, "Show this to the admin.")
    if outcome.state == State.QUEUED:
        detail = f"It did not start in {time_text(outcome.timeout_s)}. {detail}"
    elif "no way of isolating" in detail.lower() and "AppArmor" not in detail:
        remedy = f"{_NAMESPACES}, or to install Apptainer there."
    elif found.cause == FailureReason.IMAGE and _FALLBACK.search(outcome.stderr):
        remedy = f"{_NAMESPACES}, or to install an Apptainer that works without them."
    elif outcome.state == State.LOST and outcome.works_in_place and not outcome.stderr:
        remedy = own.get("lost", _UNSEEN_STORE)
    return failed("job", detail, remedy)


def _probe_output(stdout: str) -> dict[str, Any] | None:
    """Find the probe's JSON line. A site's prologue and epilogue may print around it."""
    with suppress(ValueError):
        if line := re.search(r'\{"shared_memory_mib".*', stdout):
            return dict(json.loads(line[0]))
    return None


def _runtime(outcome: Outcome) -> CheckResult:
    if fallback := _FALLBACK.search(outcome.stderr):
        return CheckResult(
            "runtime", "warning", fallback[0], f"Jobs run all the same. {_NAMESPACES}."
        )
    if outcome.scheduler and registry.load(outcome.scheduler).capabilities.manages_containers:
        return passed("runtime", "the node pulls the image and starts it")
    how = ", in a user namespace" if outcome.runtime == "isolate" else ""
    return passed("runtime", f"{outcome.runtime} enters the image{how}")


def _shared_memory(mib: int, outcome: Outcome) -> CheckResult:
    detail = f"/dev/shm holds {size_text(mib)}"
    if mib >= min(outcome.asked.memory_mib, AMPLE_SHARED_MEMORY_MIB):
        return passed("shared memory", detail)
    remedy = _backend_remedies(outcome.scheduler).get("shared_memory", "Ask the admin for more.")
    return CheckResult(
        "shared memory", "warning", f"{detail}, too little for a data loader", remedy
    )


def _gpus(seen: dict[str, Any], outcome: Outcome) -> Iterator[CheckResult]:
    if seen["gpu"] is None and seen.get("amd_gpus"):
        yield passed(
            "GPU", "the job has AMD's devices. A computation needs ROCm, and was not tried"
        )
        return
    yield _gpu(seen["gpu"], outcome)
    if (computation := seen.get("computation")) is None:
        remedy = _backend_remedies(outcome.scheduler).get("no_gpu", _NO_GPU)
        yield CheckResult("computation", "warning", "NVIDIA's driver does not load", remedy)
    elif problem := computation["problem"]:
        yield failed("computation", problem, f"Show this to the admin of {outcome.host}.")
    else:
        yield passed("computation", "the GPU compiled a kernel, ran it, and gave the right results")


def _gpu(gpu: dict[str, str | None] | None, outcome: Outcome) -> CheckResult:
    if gpu is None:
        remedy = _backend_remedies(outcome.scheduler).get("no_gpu", _NO_GPU)
        return CheckResult("GPU", "warning", "nvidia-smi shows the job no GPU", remedy)
    entry = ", ".join(f"{key}: {value}" for key, value in gpu.items() if value and key != "name")
    kind = outcome.asked.gpu_type or "TYPE"
    return passed("GPU", f"{gpu['name']}; for `gpu_types:`, {kind}: {{{entry}}}")
