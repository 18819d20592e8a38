"""Decide which files in a job's scratch folder are its outputs, and what they are called.

The agent applies these rules when a job ends, and `fetch` does for a running or killed job.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Collection, Sequence

from .protocol import HOME, METRICS, WORK

# The folders among the outputs for files written under HOME, and above the working folder.
FROM_HOME, FROM_PARENT = "_home", "_parent"
# The job's own files of these names get one more underscore, so that no two outputs collide.
_RESERVED = re.compile(r"_+(home|parent)(/|$)")

_NOT_FROM_HOME = re.compile(
    # Caches and downloads.
    r"(\.(cache|conda|cupy|keras/datasets|npm|nv|triton)"
    r"|nltk_data|scikit_learn_data|tensorflow_datasets"
    # Credentials and shell histories.
    r"|\.(aws|azure|config/(gcloud|gh)|docker|git-credentials|huggingface|kaggle|netrc|ssh)"
    r"|\.\w+_history)(/|$)"
)
# What packjob and the schedulers keep at the top of the scratch folder.
_INTERNAL = re.compile(
    r"\..*|results|notes|tmp|progress\.json|starts|attach|keyboard|screen|entry-\d+"
    r"|_condor_.*|docker_stderror|scratch|var|var_tmp"
)


@dataclass(frozen=True)
class Pattern:
    """A pattern of `outputs` with its regular expression. A folder's path ends with a slash."""

    text: str
    regex: str
    is_negated: bool = False

    def matches(self, name: str) -> bool:
        """Return whether the pattern matches a file, or a folder that holds it."""
        folders = (name[: slash.end()] for slash in re.finditer("/", name))
        return any(re.search(self.regex, path, re.S) for path in (name, *folders))


def output_name(path: str) -> str | None:
    """Return the output name of a path in the scratch folder, or None if it cannot be an output."""
    top, _, rest = path.partition("/")
    if "__pycache__" in path.split("/") or _INTERNAL.fullmatch(top):
        return None
    if top == HOME:
        return None if _NOT_FROM_HOME.match(rest) else f"{FROM_HOME}/{rest}"
    folder, parents = f"{WORK}/", ""
    while not path.startswith(folder):
        folder, parents = folder[: folder.rfind("/", 0, -1) + 1], f"{parents}{FROM_PARENT}/"
    inner = path[len(folder) :]
    return parents + ("_" + inner if _RESERVED.match(inner) else inner)


def is_within(name: str, tops: Sequence[str]) -> bool:
    """Return whether a path is one of `tops`, or lies under one."""
    return any(f"{name}/".startswith(f"{top}/") for top in tops)


def is_wanted(name: str, patterns: Sequence[Pattern] | None) -> bool:
    """Return whether the patterns select a file. The last one that matches decides.

    If all patterns are negated, a file that none matches is selected.
    """
    if patterns is None or name == METRICS or is_within(name, [FROM_HOME, FROM_PARENT]):
        return True
    for pattern in reversed(patterns):
        if pattern.matches(name):
            return not pattern.is_negated
    return bool(patterns) and all(pattern.is_negated for pattern in patterns)


def unmatched(names: Collection[str], patterns: Sequence[Pattern] | None) -> list[str]:
    """Return the patterns that match no file."""
    asked = (pattern for pattern in patterns or () if not pattern.is_negated)
    return [pattern.text for pattern in asked if not any(map(pattern.matches, names))]
