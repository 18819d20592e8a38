"""Recognise common errors at the end of a failed job's log."""

import os
import re
import signal
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from packjob.backends.job_status import FailureReason
from packjob.build.lock.imports import providers
from packjob.runs.diagnosis import tracebacks

_NO_SPACE = r"No space left on device|Disk quota exceeded"
# As Python, numpy, pandas and libraries that are written in Rust report it.
_MISSING_FILE = re.compile(
    r"(?:FileNotFoundError.*:|open file) '(.+)'"
    r"|(?:FileNotFoundError|OSError): (\S+) not found\.$|FileNotFoundError: (.+) not found\.$"
    r"|FileNotFoundError: (?:\[Errno 2\] )?File '?(.+?)'? does not exist"
    r"|FileNotFoundError: No such file or directory(?: \(os error 2\))?: \"?([^\"]+)"
)
_ALLOCATION = re.compile(r"(?:Unable|you tried) to allocate ([\d.]+) ?(bytes|[KMGTPE]iB)")
_UNITS = ("bytes", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB")


@dataclass(frozen=True)
class Finding:
    """Explains a unit's state: the cause, what to do, and the log lines that show it."""

    cause: str  # a fixed word, for programs
    summary: str
    advice: str | None = None
    evidence: list[str] = field(default_factory=list)
    request: dict[str, str] = field(default_factory=dict)  # the `resources` to ask for next time


@dataclass(frozen=True)
class _KnownError:
    cause: str
    pattern: str
    summary: str
    advice: str


_KNOWN_ERRORS = [
    _KnownError(
        "gpu_memory",
        r"CUDA out of memory|CUDA error: out of memory|RESOURCE_EXHAUSTED: Out of memory",
        "The GPU ran out of memory.",
        "Use a smaller batch, or a larger GPU: `packjob retry {run} --gpu-memory SIZE`.",
    ),
    _KnownError(
        "gpu",
        r"this node's .*, but the environment has|no kernel image is available"
        r"|CUDA driver version is insufficient|NVIDIA driver on your system is too old"
        r"|is not compatible with the current PyTorch",
        "The node's GPU or its driver cannot run the locked CUDA build.",
        "Ask for another with `packjob retry {run} --gpu-type MODEL`, or lock another build.",
    ),
    _KnownError(
        "gpu",
        r"not compiled with CUDA enabled",
        "The locked framework is a CPU-only build.",
        "Put a CUDA build in the project's dependencies, and run `packjob submit` again.",
    ),
    _KnownError(
        "gpu",
        r"Found no NVIDIA driver|No CUDA GPUs are available|no CUDA-capable device",
        "The job found no GPU.",
        "Ask for one: `packjob retry {run} --gpus 1`.",
    ),
    _KnownError(
        "input",
        r"LocalEntryNotFoundError|OfflineModeIsEnabled|couldn't connect to .* in the cached files",
        "The job needs a model or a dataset of the Hub that it was not given.",
        "List it under `inputs:` as hf://ORG/NAME, and run `packjob submit` again. If it is "
        "listed, have the script load it without `local_dir` or `cache_dir`.",
    ),
    _KnownError(
        "input",
        r"\b(URLError|ConnectionError|ConnectError): .*"
        r"(Temporary failure in name resolution|Network is unreachable)",
        "The job could not reach the network. Many clusters' nodes have no internet.",
        "If it downloads a file, list the file's address under `inputs:`, have the script read "
        "it from the working folder, and run `packjob submit` again.",
    ),
    _KnownError(
        "shared_memory",
        r"[Bb]us error|(insufficient|out of|allocate) shared memory"
        rf"|to write to file </torch_|/dev/shm.*({_NO_SPACE})|({_NO_SPACE}).*/dev/shm",
        "The job ran out of shared memory (/dev/shm).",
        "Use fewer data-loader workers, or `packjob retry {run} --memory SIZE`, which also "
        "enlarges /dev/shm unless the site has fixed its size.",
    ),
    _KnownError(
        "crash",
        r"Number of processes must be at least 1|max_workers must be greater than 0"
        r"|num_workers option should be non-negative",
        "The script has too few workers. It may derive their number from the job's CPUs.",
        "Ask for more: `packjob retry {run} --cpus N`.",
    ),
    _KnownError(
        "crash",
        r"(unrecognized arguments:|No such option)(.*[ '])?"
        r"--(site|scheduler|wait|gpus|cpus|memory|time|queue|sweep)(?![\w-])",
        "The script refused a flag that may have been meant for packjob.",
        "If the flag is for packjob, put it before the script: `packjob submit FLAG SCRIPT`.",
    ),
]


def find(
    log: str, exit_code: int | None, run: str, project: Path
) -> Finding | FailureReason | None:
    """Return the cause that the log's end shows. The job survived whatever it printed earlier."""
    if exit_code == 128 + signal.SIGBUS:
        log += "\nBus error"
    end = tracebacks.ending(log)
    earlier = [line for cause in tracebacks.causes(log, with_contexts=True) for line in cause]
    text = "\n".join([*earlier, *end, *re.findall(r"^packjob: (?!/dev/shm).*", log, re.M)])
    for error in _KNOWN_ERRORS:
        if lines := [line for line in text.splitlines() if re.search(error.pattern, line)][-1:]:
            return Finding(error.cause, error.summary, error.advice.format(run=run), lines)
    if re.search(_NO_SPACE, text):
        return FailureReason.DISK
    if re.search(
        r"^(\[rank\d+\]: )?\S*MemoryError\b|std::bad_alloc|can't allocate memory", text, re.M
    ):
        return FailureReason.MEMORY
    if (exit_code or 0) > 128:  # a signal ended it, not an exception
        return None
    found = (_missing(each, project) for each in (end, *tracebacks.causes(log)))
    return next(filter(None, found), None)


def failed_allocation_mib(log: str) -> float:
    """Return the size of the allocation on which numpy or PyTorch failed, or 0 if none did."""
    lines = [*(line for cause in tracebacks.causes(log) for line in cause), *tracebacks.ending(log)]
    for number, unit in _ALLOCATION.findall("\n".join(lines))[-1:]:
        with suppress(ValueError):
            return float(number) * 1024.0 ** (_UNITS.index(unit) - 2)
    return 0


def _missing(end: list[str], project: Path) -> Finding | None:
    """Find a missing module or file. Only the last line counts, since scripts often continue."""
    last, again = "".join(end[-1:]), "run `packjob submit` again"
    if module := re.search(r"No module named '?((\w+)[\w.]*)", last):
        name, top = module.groups()
        known = providers.of(name)
        package = known[-1][0] if known else top
        if (project / top).is_dir() or (project / f"{top}.py").exists():
            advice = "It is in the project: check its name, and that no ignore file excludes it"
        elif name != top:
            advice = f"Pin a version of {package} that has it"
        else:
            advice = f"Add {package} to the project's dependencies"
        summary = f"The environment has no module {name}."
        return Finding("module", summary, f"{advice}, and {again}.", end[-3:])
    if not (path := _MISSING_FILE.search(last)):
        return None
    name = next(filter(None, path.groups())).rpartition("/work/")[2]
    if any("_execute_child" in line for line in end):
        advice = f"List its package under `system:` or `conda:`, and {again}."
        return Finding("module", f"The environment has no program {name}.", advice, end[-1:])
    if name.startswith("/"):
        advice = "The job sees none of the cluster's folders unless `mounts:` lists them"
    elif os.path.lexists(project / name):
        advice = "It is in the project but was not sent: list it under `inputs:`"
    else:
        advice = "To read it, list it under `inputs:`; to write it, make its folder first"
    return Finding("input", f"The job did not find {name}.", f"{advice}. Then {again}.", end[-3:])
