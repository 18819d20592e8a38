"""Options that several commands share."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

from packjob import folders
from packjob.cli import projects


def complete_run(incomplete: str) -> list[str]:
    from packjob.runs import folder

    runs = ((project := projects.of_runs()) / folders.RUNS).glob("[0-9l]*")
    names = [*(path.name for path in runs), *folder.labelled(project)]
    return sorted(name for name in names if name.startswith(incomplete))


def complete_site(incomplete: str) -> list[str]:
    sites = folders.config().glob("sites/*.yaml")
    return sorted(path.stem for path in sites if path.stem.startswith(incomplete))


Json = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
Wait = Annotated[
    bool, typer.Option("--wait", help="Follow the run until it ends, and fetch its results.")
]
DryRun = Annotated[
    bool, typer.Option("--dry-run", help="Print what the scheduler would get, and send nothing.")
]
Units = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME", help="Only these units: a name, K=V, or a pattern with *."),
]
Steps = Annotated[list[str] | None, typer.Option(metavar="NAME", help="Only this step's units.")]
Label = Annotated[str | None, typer.Option(metavar="NAME", help="Give the new run a label.")]
NewTags = Annotated[list[str] | None, typer.Option(metavar="NAME", help="Give the new run a tag.")]
Tags = Annotated[list[str] | None, typer.Option(metavar="NAME", help="The runs with this tag.")]
NoReuse = Annotated[bool, typer.Option("--no-reuse", help="Run every step, changed or not.")]
SiteName = Annotated[
    str | None,
    typer.Option(
        "--site",
        metavar="NAME",
        help="The cluster to use, as `packjob site list` names it.",
        autocompletion=complete_site,
    ),
]
RuntimeName = Annotated[
    str | None,
    typer.Option(
        "--runtime", metavar="NAME", help="How to enter the image: isolate, apptainer or docker."
    ),
]
_PLATFORM = "linux/amd64 or linux/arm64. The default is the site's."
Platform = Annotated[
    str | None,
    typer.Option("--platform", metavar="P", help=_PLATFORM),
]
_NIX = typer.Option("--nix", help="Build the lock as a Nix closure.")
AsNix = Annotated[bool, _NIX]
_VAR = typer.Option("--var", metavar="K=V", help="Set the variable {{K}}.")
_SWEEP = typer.Option("--sweep", metavar="K=A,B", help="Make one unit for each value of {{K}}.")
_STEP = typer.Option("--step", metavar="NAME", help="Only this step, and those that it needs.")
NeededSteps = Annotated[list[str] | None, _STEP]
Vars = Annotated[list[str] | None, _VAR]
Sweeps = Annotated[list[str] | None, _SWEEP]
RunName = Annotated[
    str,
    typer.Argument(
        metavar="[RUN]",
        help="A run's label, its name, either end of its name, or latest.",
        autocompletion=complete_run,
    ),
]

_COMMAND = "What to run. The default is packjob.yaml's command."
# Everything after the command's first word belongs to the job.
JOB_COMMAND = {"allow_interspersed_args": False}

_RESOURCES = {
    "gpus": ("N", "GPUs on each node."),
    "cpus": ("N", "CPUs of each task."),
    "memory": ("SIZE", "Memory on each node, such as 16G."),
    "time": ("TIME", "A time limit, such as 1h30m."),
    "nodes": ("N", "How many nodes."),
    "tasks_per_node": ("N", "Tasks on each node."),
    "queue": ("NAME", "Slurm's partition, or LSF's or Kueue's queue."),
    "disk": ("SIZE", "Scratch disk on each node, such as 50G."),
    "gpu_memory": ("SIZE", "The least memory that a GPU must have."),
    "gpu_capability": ("X.Y", "The least compute capability that a GPU must have."),
    "gpu_type": ("MODEL", "A model that a GPU's name must hold, such as A100."),
    "gpu_fit": ("BOOL", "false allows GPUs that the locked CUDA build does not support."),
}
_FLAGS = _RESOURCES | {
    "repeat": ("N", "How many times to run the command."),
    "samples": ("N", "How many values to draw from a sweep's distributions."),
    "at_once": ("N", "How many units of a sweep may run at a time."),
    "retries": ("N", "How often the scheduler starts it again after a failure."),
    "platform": ("P", _PLATFORM),
    "name": ("NAME", "The job's name in the queue."),
    "account": ("NAME", "The account or accounting group to charge."),
    "priority": ("N", "Priority among your own jobs."),
}


def takes_job(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's first parameter, a JobOptions, by the flags that make it up."""

    @functools.wraps(command)
    def wrapper(words: list[str] | None, env: list[str] | None, **others: Any) -> None:
        from packjob.api.plan import JobOptions
        from packjob.spec.flags import Flags, lists, pairs

        flags = {name: others.pop(name) for name in _FLAGS}
        flags |= {name: "true" if others.pop(name) else None for name in ("nix", "exclusive")}
        parsed = Flags.parse(flags, env or [])
        given, swept = pairs("--var", others.pop("var") or []), lists(others.pop("sweep") or [])
        command(JobOptions(words or [], parsed, given, swept, others.pop("step") or []), **others)

    return _with_parameters(
        wrapper,
        command,
        *_flags(_FLAGS),
        _parameter("nix", bool, _NIX),
        _parameter(
            "env",
            list[str],
            typer.Option(metavar="K=V", help="Set an environment variable in the job."),
        ),
        _parameter("var", list[str], _VAR),
        _parameter("sweep", list[str], _SWEEP),
        _parameter("step", list[str], _STEP),
        _parameter(
            "words",
            list[str],
            typer.Argument(metavar="[COMMAND]...", help=_COMMAND),
        ),
    )


def takes_resources(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's first parameter, a dict, by the flags for resources."""

    @functools.wraps(command)
    def wrapper(exclusive: bool | None, **others: Any) -> None:
        flags = {name: others.pop(name) for name in _RESOURCES}
        command(flags | {"exclusive": "true" if exclusive else None}, **others)

    return _with_parameters(wrapper, command, *_flags(_RESOURCES))


def _flags(table: dict[str, tuple[str, str]]) -> list[inspect.Parameter]:
    return [
        *(_parameter(n, str, typer.Option(metavar=m, help=h)) for n, (m, h) in table.items()),
        _parameter("exclusive", bool, typer.Option("--exclusive", help="Ask for whole nodes.")),
    ]


def _parameter(name: str, kind: Any, option: object) -> inspect.Parameter:
    annotation = Annotated[kind | None, option]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )


def _with_parameters(
    wrapper: Callable[..., None], command: Callable[..., None], *shared: inspect.Parameter
) -> Callable[..., None]:
    parameters = [*list(inspect.signature(command).parameters.values())[1:], *shared]
    wrapper.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    wrapper.__annotations__ = {each.name: each.annotation for each in parameters}
    return wrapper
