"""Define the interface of a runtime, and find one by its name."""

import importlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple, Protocol

from packjob.build.sandbox.view import Bind
from packjob.errors import InputError, suggestion
from packjob.store.cache import Cache
from packjob.store.oci import Image


class ImageFormat(StrEnum):
    """The form in which a node receives an image."""

    LAYERS = "layers"  # layer archives, which the node unpacks
    SIF = "sif"  # one Apptainer file
    REGISTRY = "registry"  # pulled from a registry


class _Entry(NamedTuple):
    implementation: str  # "module:class", imported on first use because the Docker SDK is slow
    image_format: ImageFormat


RUNTIMES = {
    "apptainer": _Entry("packjob.runtimes.scripted:Apptainer", ImageFormat.SIF),
    "docker": _Entry("packjob.runtimes.docker:Docker", ImageFormat.REGISTRY),
    "isolate": _Entry("packjob.runtimes.scripted:Isolate", ImageFormat.LAYERS),
}

# Where the job sees its scratch folder, and the files that were submitted with it.
SCRATCH = "/packjob"
FILES = "/packjob-submitted"

Sink = Callable[[bytes], None]


@dataclass(frozen=True)
class Launch:
    """A command to start in an image, with this process's stdin and this machine's network."""

    unit: str
    image: Image
    command: list[str]
    env: dict[str, str]  # besides the image's own
    scratch: Path  # named "scratch", as on a node
    binds: list[Bind]
    gpus: list[str]  # NVIDIA's by UUID, AMD's by number
    shared_memory_mib: int
    rank: int = 0  # among those that share the scratch folder


class Process(Protocol):
    def signal(self, number: int) -> None: ...

    def wait(self, stdout: Sink, stderr: Sink) -> None:
        """Forward the output until the command ends. Its result is in its exit record."""


class Runtime(Protocol):
    def prepare(self, image: Image) -> None:
        """Make the image ready to start, or raise an error if this machine cannot run it."""

    def start(self, launch: Launch) -> Process: ...


def gpu_variables(image_env: Mapping[str, str]) -> dict[str, str]:
    """Return what makes NVIDIA's container runtime add the video and graphics libraries too."""
    given = image_env.get(name := "NVIDIA_DRIVER_CAPABILITIES", "compute,utility")
    return {name: f"{given},video,graphics"} if given == "compute,utility" else {}


def check_name(name: str) -> None:
    if name not in RUNTIMES:
        raise InputError(f'there is no runtime "{name}". {suggestion(name, RUNTIMES)}')


def image_format(name: str) -> ImageFormat:
    """Return the form in which a node receives the image under this runtime."""
    check_name(name)
    return RUNTIMES[name].image_format


def find(name: str, cache: Cache) -> Runtime:
    check_name(name)
    module, _, kind = RUNTIMES[name].implementation.partition(":")
    make: Callable[[Cache], Runtime] = getattr(importlib.import_module(module), kind)
    return make(cache)
