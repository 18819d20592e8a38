"""Options that several commands share."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

import typer

from packjob import platforms
from packjob.errors import InputError

Json = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
SiteName = Annotated[
    str | None, typer.Option("--site", metavar="NAME", help="The site's file, sites/NAME.yaml.")
]
RuntimeName = Annotated[
    str | None, typer.Option("--runtime", metavar="NAME", help="isolate, apptainer or docker.")
]
Platform = Annotated[
    str | None,
    typer.Option("--platform", metavar="P", help="linux/amd64 or linux/arm64; else the site's."),
]
_NIX = typer.Option("--nix", help="Realise the lock as a Nix closure.")
AsNix = Annotated[bool, _NIX]
RunName = Annotated[str, typer.Argument(metavar="[RUN]", help="A run's name, or an end of it.")]

# Everything after the command's first word belongs to the job.
JOB_COMMAND = {"allow_interspersed_args": False}

_FLAGS = {
    "gpus": ("N", "GPUs on each node."),
    "cpus": ("N", "CPUs of each task."),
    "memory": ("SIZE", "Memory, such as 16G."),
    "time": ("TIME", "A time limit, such as 1h30m."),
    "nodes": ("N", "Nodes."),
    "tasks_per_node": ("N", "Tasks on each node."),
    "queue": ("NAME", "Slurm's partition."),
    "repeat": ("N", "How many times to run the command."),
    "disk": ("SIZE", "Scratch disk."),
    "gpu_memory": ("SIZE", "The least memory that a GPU must have."),
    "gpu_capability": ("X.Y", "The least compute capability that a GPU must have."),
    "gpu_type": ("MODEL", "A model that a GPU's name must hold, such as A100."),
    "gpu_fit": ("BOOL", "false: ask nothing of the GPU for the lock's sake."),
    "platform": ("P", "linux/amd64 or linux/arm64."),
    "name": ("NAME", "The job's name in the queue."),
    "account": ("NAME", "The accounting group."),
    "priority": ("N", "Priority among your own jobs."),
}


@dataclass(frozen=True)
class JobOptions:
    flags: dict[str, str | None]
    env: list[str]
    command: list[str]


def platform_of(given: str | None, site: str | None) -> str:
    from packjob.spec.site import Site

    try:
        if given:
            return platforms.parse(given)
    except ValueError as error:
        raise InputError(f"--platform: {error}") from None
    return Site.chosen(site).file.platform or platforms.DEFAULT


def takes_job(command: Callable[..., None]) -> Callable[..., None]:
    """Show a command's first parameter, a JobOptions, as the flags that make it up."""

    def parameter(name: str, kind: Any, option: object) -> inspect.Parameter:
        annotation = Annotated[kind | None, option]
        return inspect.Parameter(
            name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
        )

    @functools.wraps(command)
    def gathered(words: list[str] | None, env: list[str] | None, **others: Any) -> None:
        flags = {name: others.pop(name) for name in _FLAGS}
        flags |= {name: "true" if others.pop(name) else None for name in ("nix", "exclusive")}
        command(JobOptions(flags, env or [], words or []), **others)

    shared = [
        *(parameter(n, str, typer.Option(metavar=m, help=h)) for n, (m, h) in _FLAGS.items()),
        parameter("exclusive", bool, typer.Option("--exclusive", help="Have whole nodes.")),
        parameter("nix", bool, _NIX),
        parameter("env", list[str], typer.Option(metavar="K=V", help="A variable for the job.")),
        parameter("words", list[str], typer.Argument(metavar="[COMMAND]...", help="What to run.")),
    ]
    parameters = [*list(inspect.signature(command).parameters.values())[1:], *shared]
    gathered.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    gathered.__annotations__ = {each.name: each.annotation for each in parameters}
    return gathered
