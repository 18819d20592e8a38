"""What a runtime is, and the table of them."""

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from packjob.build.sandbox.view import Bind
from packjob.errors import InputError, suggestion
from packjob.store.cache import Cache
from packjob.store.oci import Image

RUNTIMES = {
    "apptainer": "packjob.runtimes.scripted:Apptainer",
    "docker": "packjob.runtimes.docker:Docker",
    "isolate": "packjob.runtimes.scripted:Isolate",
}

# As the job sees them: its scratch folder, and the files that were submitted with it.
SCRATCH = "/packjob"
FILES = "/packjob-submitted"

Sink = Callable[[bytes], None]


@dataclass(frozen=True)
class Launch:
    """One entry into an image, with this process's stdin and this machine's network."""

    unit: str
    image: Image
    command: list[str]
    env: dict[str, str]  # besides the image's own
    scratch: Path  # named "scratch", as on a node
    binds: list[Bind]
    gpus: list[str]  # by UUID
    shared_memory_mib: int
    rank: int = 0  # among those that share the scratch folder


class Process(Protocol):
    def signal(self, number: int) -> None: ...

    def wait(self, stdout: Sink, stderr: Sink) -> None:
        """Pass the output on until the command ends. Its result is in its exit record."""


class Runtime(Protocol):
    def prepare(self, image: Image) -> None:
        """Make the image ready to start, or say why this machine cannot."""

    def start(self, launch: Launch) -> Process: ...


def check_name(name: str) -> None:
    if name not in RUNTIMES:
        raise InputError(f'there is no runtime "{name}". {suggestion(name, RUNTIMES)}')


def find(name: str, cache: Cache) -> Runtime:
    check_name(name)
    module, _, kind = RUNTIMES[name].partition(":")
    make: Callable[[Cache], Runtime] = getattr(importlib.import_module(module), kind)
    return make(cache)
