"""What packjob tells the agent, and what the agent tells packjob."""

from __future__ import annotations

import json
import sys
from dataclasses import dataclass, fields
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

AGENT = "agent.pyz"
TASK = "task.json"
# The agent leaves OUTPUTS and EXIT_RECORD in this folder of its scratch space.
RESULTS = "results"
OUTPUTS = "outputs"
EXIT_RECORD = "exit.json"
STDOUT = "stdout"
STDERR = "stderr"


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
    repeats: int = 1
    nodes: int = 1
    tasks: int = 1  # on all nodes together

    @classmethod
    def load(cls, path: Path) -> Task:
        data = json.loads(path.read_bytes())
        return cls(**{**data, "gpu_fit": data["gpu_fit"] and Fit(**data["gpu_fit"])})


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

    @classmethod
    def parse(cls, text: bytes) -> Exit | None:
        """None unless it is a whole record."""
        try:
            data = json.loads(text.decode(errors="replace"))
            return cls(**{field.name: data[field.name] for field in fields(cls)})
        except (ValueError, KeyError, TypeError):
            return None

    @classmethod
    def load(cls, path: Path) -> Exit | None:
        return cls.parse(path.read_bytes()) if path.exists() else None

    def save(self, path: Path) -> None:
        draft = path.with_name(f".{path.name}")
        draft.write_text(json.dumps({"version": self.VERSION, **vars(self)}, indent=2) + "\n")
        draft.replace(path)


def agent_arguments(folder: str) -> list[str]:
    """For the image's Python. The user's packages and variables are not to affect the agent."""
    return ["-I", "-S", "-X", "utf8", f"{folder}/{AGENT}", f"{folder}/{TASK}"]


def warn(message: str) -> None:
    print(f"packjob: {message}", file=sys.stderr, flush=True)
