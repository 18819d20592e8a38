"""Lay out `--help`: the commands by task, and a command's common flags before the others."""

from collections.abc import Callable
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup

Rows = list[tuple[str, str]]

TASKS = {
    "Set up a project": ["init", "import", "lock", "build"],
    "Start a job": ["submit", "run", "plan", "shell", "notebook"],
    "Follow a job": ["status", "logs", "why", "fetch", "attach", "forward", "cancel", "retry"],
    "Compare runs": ["results", "diff", "bisect"],
    "Reproduce a result": ["rerun", "export", "verify", "sbom"],
    "Work with clusters": ["site", "gpus", "pool"],
    "Other commands": ["rm", "gc", "schema"],
}

# A command that takes resources has dozens of flags. These come after its common ones.
_LESS_COMMON = {
    "Sweeps and pipelines": "var sweep samples at-once repeat skip-done assume-unchanged unit step"
    " no-reuse",
    "More resources": "gpu-memory gpu-type gpu-capability gpu-fit nodes tasks-per-node exclusive"
    " disk queue account priority",
    "Other options": "env retries from unfinished-inputs name scheduler runtime platform nix"
    " dry-run json help",
}
_FIRST = "site gpus cpus memory time wait"


class Program(TyperGroup):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        commands = {
            task: [(name, summary(self.commands[name])) for name in names]
            for task, names in TASKS.items()
        }
        _write(commands | sections(self, ctx), formatter)


class Command(TyperCommand):
    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        """Typer would put a second pair of brackets around an optional argument."""
        return ["[OPTIONS]", *(name for name, _ in sections(self, ctx)["Arguments"])]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        _write(sections(self, ctx), formatter)


class Commands(typer.Typer):
    """The commands of one module."""

    def command(self, *args: Any, **kwargs: Any) -> Callable[[Any], Any]:
        return super().command(*args, **{"cls": Command, **kwargs})


def summary(command: Any) -> str:
    """Return the first sentence of a command's help."""
    return str(command.get_short_help_str(limit=200))


def sections(command: Any, context: Any) -> dict[str, Rows]:
    """Describe a command's arguments and flags, under their headings."""
    arguments, flags = [], {}
    for each in command.get_params(context):
        if each.param_type_name == "argument":
            name = each.metavar or each.name.upper()
            arguments.append((name.strip("[]") if each.required else name, each.help or ""))
        elif row := each.get_help_record(context):
            flags[max(each.opts, key=len).lstrip("-")] = row

    def take(names: str) -> Rows:
        return [flags.pop(name) for name in names.split() if name in flags]

    if "gpus" not in flags:
        return {"Arguments": arguments, "Options": list(flags.values())}
    first, later = take(_FIRST), {title: take(names) for title, names in _LESS_COMMON.items()}
    return {"Arguments": arguments, "Common options": [*first, *flags.values()], **later}


def _write(titled: dict[str, Rows], formatter: Any) -> None:
    for title, rows in titled.items():
        if rows:
            with formatter.section(title):
                formatter.write_dl(rows)
