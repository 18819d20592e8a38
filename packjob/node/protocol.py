"""What packjob tells the agent, and what the agent tells packjob."""

from __future__ import annotations

import json
import sys
from dataclasses import dataclass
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

AGENT = "agent.pyz"
TASK = "task.json"
# The agent leaves OUTPUTS and EXIT_RECORD in this folder of its scratch space.
RESULTS = "results"
OUTPUTS = "outputs"
EXIT_RECORD = "exit.json"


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
    shared_memory_mib: int
    time_s: int | None
    grace_s: int  # from SIGTERM to SIGKILL
    gpu_fit: Fit | None = None

    @classmethod
    def load(cls, path: Path) -> Task:
        fields = json.loads(path.read_bytes())
        return cls(**{**fields, "gpu_fit": fields["gpu_fit"] and Fit(**fields["gpu_fit"])})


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

    @property
    def succeeded(self) -> bool:
        return self.exit_code == 0 and self.problem is None


def agent_arguments(folder: str) -> list[str]:
    """For the image's Python. The user's packages and variables are not to affect the agent."""
    return ["-I", "-S", "-X", "utf8", f"{folder}/{AGENT}", f"{folder}/{TASK}"]


def warn(message: str) -> None:
    print(f"packjob: {message}", file=sys.stderr, flush=True)
