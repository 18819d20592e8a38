"""Describe the task that packjob gives the agent, and read it from task.json."""

from __future__ import annotations

import itertools
import json
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from .checkout import Checkout, Tag
from .gpus import Fit
from .protocol import VARIANTS, task_folder
from .selection import Pattern


@dataclass(frozen=True)
class Terminal:
    """The settings of an interactive command."""

    is_remote: bool  # whether the user connects through named pipes, not stdin and stdout
    size: list[int] | None  # rows and columns; None if the user's input is no terminal


@dataclass(frozen=True)
class Role:
    name: str
    replicas: int
    is_main: bool
    command: list[str]
    env: dict[str, str]
    memory_mib: int
    gpus: int
    gpu_fit: Fit | None
    cpus: int | None = None  # None: as the task


@dataclass(frozen=True)
class Archive:
    """A tar file with the code or an input."""

    file: str  # its name among the submitted files
    sha256: str
    title: str  # for a message
    replaces: str | None = None  # a checkpoint's path, which is emptied before unpacking


@dataclass(frozen=True)
class HubRepository:
    """A pinned model or dataset. Its files are in the working folder, under its name."""

    kind: str
    name: str
    commit: str
    revisions: list[str]  # the branches and tags that stand for the commit


@dataclass(frozen=True)
class Task:
    """What the agent has to run. It is a file because no scheduler passes arguments unchanged."""

    unit: str
    attempt: int
    command: list[str]
    env: dict[str, str]
    archives: list[Archive]  # unpacked in this order to make the working folder
    outputs: list[Pattern] | None  # None: every file made or changed
    mounts: list[str]  # paths that must exist
    memory_mib: int
    time_s: int | None
    grace_s: int  # from SIGTERM to SIGKILL
    cpus: int | None = None  # of each task; None if it may use all of its node's
    gpus: int = 0
    gpu_fit: Fit | None = None
    repeats: int = 1
    nodes: int = 1
    tasks: int = 1  # on all nodes, or of all roles, together
    checkpoint: list[str] = field(default_factory=list)
    retries: int = 0
    has_node_scratch: bool = False  # whether the scratch folder is deleted when the job ends
    has_secrets: bool = False
    downloads: list[str] = field(default_factory=list)  # inputs that the scheduler fetches
    terminal: Terminal | None = None
    has_variants: bool = False
    roles: list[Role] = field(default_factory=list)
    deadline_s: int = 0
    has_nodes: bool = False
    has_separate_jobs: bool = False  # each replica is a job with its own scratch folder
    checkout: Checkout | None = None
    inputs: list[str] = field(default_factory=list)  # their paths in the working folder
    cpu_level: int = 1  # the x86-64 microarchitecture level that the packages need
    is_last_start: bool = False  # whether the site would refuse to start the job again
    hub: list[HubRepository] = field(default_factory=list)
    receives: bool = False  # whether it waits for earlier steps
    # The metrics by which a later step chooses a unit, each with its pattern for stdout, if any.
    scores: dict[str, str | None] = field(default_factory=dict)

    @property
    def restarts(self) -> bool:
        return bool(self.checkpoint or self.retries)

    @cached_property
    def replicas(self) -> list[tuple[Role, int]]:
        """List each replica's role and its number in that role, by rank."""
        return [(role, number) for role in self.roles for number in range(role.replicas)]

    def name_of(self, rank: int) -> str:
        """Return the name of a task or replica, which is also that of its folder."""
        if not self.roles:
            return task_folder("task", rank)
        role, number = self.replicas[rank]
        return task_folder(role.name, number)

    @classmethod
    def load(cls, path: Path, unit: str | None) -> Task:
        """Read a task. In a sweep, apply the values in which `unit` differs."""
        data = json.loads(path.read_bytes())
        if data["has_variants"]:
            with path.with_name(VARIANTS).open() as lines:
                own = next(line for line in lines if line.startswith(f"{unit}\t"))
            variant = json.loads(own.partition("\t")[2])
            data = {**data, **variant, "env": {**data["env"], **variant["env"]}}
        for each in (data, *data["roles"]):
            each["gpu_fit"] = each["gpu_fit"] and Fit(**each["gpu_fit"])
        data["archives"] = [Archive(**archive) for archive in data["archives"]]
        data["outputs"] = data["outputs"] and [Pattern(**each) for each in data["outputs"]]
        data["hub"] = [HubRepository(**each) for each in data.get("hub", ())]
        data["roles"] = [Role(**role) for role in data["roles"]]
        data["terminal"] = data["terminal"] and Terminal(**data["terminal"])
        if checkout := data.get("checkout"):
            data["checkout"] = Checkout(
                **{**checkout, "tags": [Tag(**t) for t in checkout["tags"]]}
            )
        return cls(**data)


def unit_at(task_file: Path, index: int) -> str:
    """Return the name of the unit at a position in a sweep, as unit.sh does for a batch script."""
    with task_file.with_name(VARIANTS).open() as lines:
        return next(itertools.islice(lines, index, None)).partition("\t")[0]
