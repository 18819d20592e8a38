"""What packjob tells the agent, and what the agent tells packjob."""

from __future__ import annotations

import json
import sys
from contextlib import suppress
from dataclasses import dataclass, field, fields
from enum import Enum
from functools import cached_property
from pathlib import Path
from typing import ClassVar

from .gpus import Fit

# In every image: where Python and its packages stand.
PREFIX = "/opt/env"
PYTHON = f"{PREFIX}/bin/python"
# In an image with conda packages or a Nix shell: runs a command after their activation scripts.
ACTIVATE = f"{PREFIX}/bin/packjob-activate"
# Names the job's copy of the project, from which the project's own packages are imported.
PROJECT_VARIABLE = "PACKJOB_PROJECT"
# Tells the job, and an agent that is to run only one, the number of the repeat.
REPEAT_VARIABLE = "PACKJOB_REPEAT"
# Tells the agent how often the scheduler has started this job before, and with what memory now.
RESTARTS_VARIABLE, MEMORY_VARIABLE = "PACKJOB_RESTARTS", "PACKJOB_MEMORY_MIB"
# Tell the agent its unit in a sweep, its rank in a group, and where that group meets.
UNIT_VARIABLE, RANK_VARIABLE, MEETING_VARIABLE = "PACKJOB_UNIT", "PACKJOB_RANK", "PACKJOB_MEETING"
# In a pod, whose own name no other knows: its node's name, and the address at which it is reached.
NODE_VARIABLE, ADDRESS_VARIABLE = "PACKJOB_NODE", "PACKJOB_ADDRESS"
# Tells the agent when, in seconds since 1970, the job has to be stopped at the latest.
STOP_VARIABLE = "PACKJOB_STOP_TIME"
# As Docker and env(1) report a failure of their own.
AGENT_FAILED = 125
# The agent's exit codes that ask the scheduler for another start.
AGAIN, AGAIN_WITH_MORE_MEMORY = 85, 86

MOST_NAMED = 5  # replicas, in a message

AGENT = "agent.pyz"
CODE = "code.tar.gz"
TASK = "task.json"
# In a sweep, a line for each unit: its name, a tab, and as JSON how its task differs from TASK.
VARIANTS = "units.tsv"
SECRETS = "secrets.json"
# The agent leaves OUTPUTS and EXIT_RECORD in this folder of its scratch space.
RESULTS = "results"
OUTPUTS = "outputs"
EXIT_RECORD = "exit.json"
METRICS = "metrics.json"  # an output, whether it is declared or not
STDOUT = "stdout"
STDERR = "stderr"
# Also in its scratch space: the working folder, the Progress, and the two pipes of a far shell.
WORK = "work"
PROGRESS = "progress.json"
OPENED = "notes/before"  # is there while a repeat is open
KEYBOARD, SCREEN = "keyboard", "screen"
# Where each attempt has a new scratch space, results that the next needs are packed in BAGGAGE.
# It comes back under that name after an eviction, and else among the submitted files.
BAGGAGE, RETURNED_BAGGAGE = "baggage.tar", "returned.tar"
# In the folder of a batch on Kubernetes: the positions of the units that are not to start.
CANCELLED = "kubernetes.cancelled"
# Starts each later attempt's part of stderr.
ATTEMPT_NOTICE = "attempt {} starts"
# On stderr, before the address of a leader whose group shares no folder.
MEETING_NOTICE = "the group meets at "


def attempt_folder(number: int | str) -> str:
    return f"attempt-{number}"


def task_folder(role: str, number: int) -> str:
    return f"{role}-{number}"


def incomplete(deadline_s: int, missing: list[str]) -> str:
    names = ", ".join(missing[:MOST_NAMED]) + (" and others" if len(missing) > MOST_NAMED else "")
    return (
        f"the group was not complete within {deadline_s} s: {names} did not join. "
        "Ask for fewer or smaller replicas, or set a longer `deadline`."
    )


@dataclass(frozen=True)
class Terminal:
    """Makes the command an interactive one."""

    is_far: bool  # whether the user comes through the two pipes, and not stdin and stdout
    size: list[int] | None  # rows and columns; None if the user's input is no terminal


@dataclass(frozen=True)
class Role:
    name: str
    replicas: int
    is_main: bool
    command: list[str]
    env: dict[str, str]
    memory_mib: int
    gpu_fit: Fit | None


@dataclass(frozen=True)
class Task:
    """Travels as a file, because no scheduler can carry every argument byte for byte."""

    unit: str
    attempt: int
    command: list[str]
    env: dict[str, str]
    archives: list[str]  # unpacked in this order to make the working folder
    outputs: list[str] | None  # None: every file made or changed
    mounts: list[str]  # paths that must be there
    memory_mib: int
    time_s: int | None
    grace_s: int  # from SIGTERM to SIGKILL
    gpu_fit: Fit | None = None
    repeats: int = 1
    nodes: int = 1
    tasks: int = 1  # on all nodes, or of all roles, together
    checkpoint: list[str] = field(default_factory=list)
    retries: int = 0
    has_baggage: bool = False
    has_secrets: bool = False
    delivered: list[str] = field(default_factory=list)  # inputs that the scheduler fetches
    terminal: Terminal | None = None
    has_variants: bool = False
    roles: list[Role] = field(default_factory=list)
    deadline_s: int = 0
    has_nodes: bool = False
    is_apart: bool = False  # whether each replica is a job of its own, with its own scratch space

    @property
    def restarts(self) -> bool:
        return bool(self.checkpoint or self.retries)

    @cached_property
    def seats(self) -> list[tuple[Role, int]]:
        """By rank, each replica's role and its number in that."""
        return [(role, number) for role in self.roles for number in range(role.replicas)]

    def name_of(self, rank: int) -> str:
        """Which is also that of its folder."""
        if not self.roles:
            return task_folder("task", rank)
        role, number = self.seats[rank]
        return task_folder(role.name, number)

    @classmethod
    def load(cls, path: Path, unit: str | None) -> Task:
        data = json.loads(path.read_bytes())
        if data["has_variants"]:
            with path.with_name(VARIANTS).open() as lines:
                own = next(line for line in lines if line.startswith(f"{unit}\t"))
            variant = json.loads(own.partition("\t")[2])
            data = {**data, **variant, "env": {**data["env"], **variant["env"]}}
        for each in (data, *data["roles"]):
            each["gpu_fit"] = each["gpu_fit"] and Fit(**each["gpu_fit"])
        data["roles"] = [Role(**role) for role in data["roles"]]
        data["terminal"] = data["terminal"] and Terminal(**data["terminal"])
        return cls(**data)


class Cause(str, Enum):
    """What ended a job that did not end by itself."""

    MEMORY = "memory"
    SIGNAL = "signal"  # SIGTERM: it was cancelled, evicted or preempted
    TIME = "time"


@dataclass(frozen=True)
class Progress:
    """What the first task tells of itself while it runs."""

    attempt: int
    host: str
    started: float
    memory_mib: int
    peak_memory_mib: int | None = None

    @classmethod
    def parse(cls, text: bytes) -> Progress | None:
        try:
            return cls(**json.loads(text))
        except (ValueError, TypeError):
            return None

    def save(self, path: Path) -> None:
        with suppress(OSError):  # the job does not depend on it
            _save(path, vars(self))


@dataclass(frozen=True)
class Exit:
    """The only evidence on which a task counts as done."""

    VERSION: ClassVar[int] = 1

    unit: str
    attempt: int
    exit_code: int  # 128 + N after signal N
    problem: str | None  # a failure that the exit code alone doesn't tell
    host: str
    started: float
    ended: float
    repeat: int = 0
    task: int = 0
    cause: Cause | None = None
    memory_mib: int | None = None  # that it asked for
    peak_memory_mib: int | None = None  # on the node that used most
    failures: int = 0  # of this attempt and those that the scheduler made before it
    goes_on: bool = False  # whether it asked the scheduler for another attempt

    @property
    def succeeded(self) -> bool:
        return self.exit_code == 0 and self.problem is None

    @classmethod
    def parse(cls, text: bytes) -> Exit | None:
        """None unless it is a whole record."""
        try:
            data = json.loads(text.decode(errors="replace"))
            data["cause"] = data.get("cause") and Cause(data["cause"])
            return cls(**{each.name: data[each.name] for each in fields(cls) if each.name in data})
        except (ValueError, AttributeError, TypeError):
            return None

    @classmethod
    def load(cls, path: Path) -> Exit | None:
        return cls.parse(path.read_bytes()) if path.exists() else None

    def save(self, path: Path) -> None:
        _save(path, {"version": self.VERSION, **vars(self)})


def _save(path: Path, data: dict[str, object]) -> None:
    draft = path.with_name(f".{path.name}")
    draft.write_text(json.dumps(data, indent=2) + "\n")
    draft.replace(path)


def agent_arguments(folder: str) -> list[str]:
    """For the image's Python. The user's packages and variables are not to affect the agent."""
    return ["-I", "-S", "-X", "utf8", f"{folder}/{AGENT}", f"{folder}/{TASK}"]


def warn(message: str) -> None:
    print(f"packjob: {message}", file=sys.stderr, flush=True)
