"""The keywords that describe a job, and their conversion to what packjob.yaml would hold."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta
from typing import Any, TypedDict

from packjob.errors import InputError

MAX_DEPTH = 8
MAX_VALUES = 100_000


class Keywords(TypedDict, total=False):
    """The keys of packjob.yaml and the resource flags."""

    project: str | os.PathLike[str]  # by default the working folder
    site: str | None
    scheduler: str | None
    runtime: str | None
    label: str
    tags: Sequence[str]

    gpus: int
    cpus: int
    memory: str
    time: str | timedelta
    nodes: int
    tasks_per_node: int
    queue: str
    disk: str
    gpu_memory: str
    gpu_capability: str
    gpu_type: str
    gpu_fit: bool
    exclusive: bool
    platform: str
    nix: bool

    name: str
    account: str
    priority: int
    at_once: int
    retries: int
    grace: str | timedelta
    vars: Mapping[str, Any]
    env: Mapping[str, Any]
    environment: Mapping[str, Any]
    resources: Mapping[str, Any]
    inputs: Sequence[str | os.PathLike[str]]
    outputs: Sequence[str]
    checkpoint: Sequence[str]
    mounts: Sequence[str]
    secrets: Sequence[str]
    metrics: Mapping[str, str]
    sites: Mapping[str, Any]
    htcondor: Mapping[str, Any]
    slurm: Mapping[str, Any]
    lsf: Mapping[str, Any]
    kubernetes: Mapping[str, Any]


class CommandKeywords(Keywords, total=False):
    """Adds the keys that only a command can have, and not a function."""

    shell: bool
    sweep: Mapping[str, Any] | Sequence[Mapping[str, Any]]
    samples: int
    repeat: int
    roles: Mapping[str, Any]
    deadline: str | timedelta
    steps: Mapping[str, Any]


def as_text(keywords: Mapping[str, object]) -> dict[str, Any]:
    """Return tables and lists with text in them. A keyword that is None is left out."""
    return {key: _text(value, key, 0) for key, value in keywords.items() if value is not None}


def _text(value: object, key: str, depth: int) -> object:
    if hasattr(value, "tolist"):  # an array or a number of numpy's or torch's
        value = value.tolist()
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, timedelta):
        return f"{value.total_seconds():.0f}s"
    if isinstance(value, (str, int, float, os.PathLike)):
        return str(value)
    if depth < MAX_DEPTH and isinstance(value, Mapping):
        pairs = ((str(name), it) for name, it in value.items() if it is not None)
        return {name: _text(it, f"{key}.{name}", depth + 1) for name, it in pairs}
    if depth < MAX_DEPTH and isinstance(value, Iterable) and not isinstance(value, (bytes, set)):
        items = [_text(it, key, depth + 1) for it, _ in zip(value, range(MAX_VALUES + 1))]
        if len(items) > MAX_VALUES:
            raise InputError(f"the keyword {key}: it has more than {MAX_VALUES:,} values.")
        return items
    raise InputError(
        f"the keyword {key}: a value of type {type(value).__name__} cannot reach a job. "
        "Give text, a number, or a list or dict of those."
    )
