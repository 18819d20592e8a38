"""Find the exception that ended a job, among what frameworks print after it."""

import itertools
import re

MAX_LINES = 12
MAX_AFTER = 100  # with more of its own lines after a traceback, the job has continued

_START = "Traceback (most recent call last)"
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_PREFIX = re.compile(r"^(?:\[rank\d+\]: ?|\([^()]*pid=\d+[^()]*\) )")
_NOISE = re.compile(
    r"srun: |slurmstepd|packjob: |wandb: |\[\S+\] error: \*\*\* "
    r"|Set the environment variable HYDRA_FULL_ERROR|full_key: "
)
# What libraries print while a process ends.
_SHUTDOWN_NOISE = re.compile(
    r"\[rank: ?\d+\] |.* ERROR tune\w*\.py:|\(raylet\)"
    r"|\[?[IWE]\d{3,4} [\d:.]+ |(\[?[\d:,. /T-]{8,}\]?[\s|-]*)?(\[[\w.]+\])?\[?(INFO|WARNING)\b"
    r"|.*(\d%\||it/s|s/it).*[\]|]\s*$|\S+:\d+: \w*Warning: |\s+warnings\.warn\("
    r"|Sentry is attempting|Waiting up to \d|Press Ctrl-C to quit|-{10,}$"
    r"|For simplicity, JAX has removed|Trial \S+ (errored|completed)"
)
# torchrun adds its own traceback, which only says that a worker failed.
_OF_TORCHRUN = re.compile("torchrun|ChildFailedError")
_CAUSE = "The above exception was the direct cause"
_CONTEXT = "During handling of the above exception"
_IMPORT_ERROR = re.compile(r"\S*(ImportError|ModuleNotFoundError)")


def ending(log: str) -> list[str]:
    """Return the end of the last traceback and a little of what follows, or else of the log."""
    lines = _lines(log)
    if not (starts := _starts(lines)):
        return lines[-MAX_LINES:]
    frames, after = _split(lines[starts[-1] :])
    if len(after) > MAX_AFTER:
        return lines[-MAX_LINES:]
    return [*frames, *after[:3], *after[3:][-1:]][-MAX_LINES:]


def exception(log: str) -> str:
    """Return the line of the last traceback that names its exception, if there is one."""
    lines = _lines(log)
    after = _split(lines[starts[-1] :])[1] if (starts := _starts(lines)) else []
    return _without_prefix("".join(after[:1]))


def causes(log: str, with_contexts: bool = False) -> list[list[str]]:
    """Return the end of each exception that led to the last one, the nearest first.

    An exception that was only being handled counts if an import then failed, or `with_contexts`.
    """
    lines, found = _lines(log), []
    starts = _starts(lines)
    for start, later in reversed(list(itertools.pairwise(starts))):
        link, after = _without_prefix(lines[later - 1]), _split(lines[later:])[1]
        is_relevant = with_contexts or _IMPORT_ERROR.match(_without_prefix("".join(after[:1])))
        is_linked = link.startswith(_CAUSE) or (link.startswith(_CONTEXT) and is_relevant)
        if not is_linked or (later == starts[-1] and len(after) > MAX_AFTER):
            break
        found.append(lines[start : later - 1][-MAX_LINES:])
    return found


def _lines(log: str) -> list[str]:
    """Return the log's lines, without the scheduler's and those after the last exception."""
    drawn = _COLOUR.sub("", log).replace("\r\n", "\n").split("\n")
    lines = [line.rpartition("\r")[2][:300] for line in drawn]
    lines = [line for line in lines if _without_prefix(line).strip() and not _NOISE.match(line)]
    for start in reversed(_starts(lines)):
        before, (frames, after) = "".join(lines[start - 1 : start]), _split(lines[start:])
        if "Exception ignored" in before:  # it never ends a job, but often follows its end
            del lines[start - 1 : start + len(frames) + 1]
        elif not _OF_TORCHRUN.search("".join([*frames[1:2], *after[:1]])):
            own = [line for line in after[1:] if not _SHUTDOWN_NOISE.match(_without_prefix(line))]
            has_continued = len(after) > MAX_AFTER
            rest = [] if _starts(after) else after[1:] if has_continued else own
            return [*lines[:start], *frames, *after[:1], *rest]
    return lines


def _starts(lines: list[str]) -> list[int]:
    return [number for number, line in enumerate(lines) if _START in line]


def _split(traceback: list[str]) -> tuple[list[str], list[str]]:
    """Split a traceback into its heading and frames, and the lines from its exception on."""
    count = 1 + len(
        list(itertools.takewhile(lambda line: _without_prefix(line)[0].isspace(), traceback[1:]))
    )
    return traceback[:count], traceback[count:]


def _without_prefix(line: str) -> str:
    return _PREFIX.sub("", line)
