"""Describe each command as its `--help` does."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import typer

from docs.generate.markdown import prose, table
from packjob.cli.help import TASKS, Rows, sections
from packjob.cli.main import app

SHARED_FROM = 5  # a flag that this many commands take is described only once
INTRODUCTION = """\
# Commands

`packjob COMMAND --help` prints the same text as this page. Every command prints its progress to
stderr. It exits with 0 on success, with 1 if the job or the work failed, and with 2 if your input
is wrong. [JSON output](json.md) lists the fields of `--json`.

packjob's own flags come before the job's command. Everything after the command's first word belongs
to the job. These flags come before packjob's command:"""


def page() -> Iterator[str]:
    program: Any = typer.main.get_command(app)
    tasks = {
        task: {words: it for name in names for words, it in _leaves(name, program.commands[name])}
        for task, names in TASKS.items()
    }
    counts = Counter(row for each in tasks.values() for it in each.values() for row in _rows(it))
    shared = [row for row, count in counts.items() if count >= SHARED_FROM and row[0][0] == "-"]
    yield from (INTRODUCTION, table("Flag", _rows(program)))
    for task, commands in tasks.items():
        yield f"## {task}"
        for words, command in commands.items():
            yield from _command(words, command, shared)
    yield from ("## Shared flags", table("Flag", sorted(shared)))


def _command(words: str, command: Any, shared: Rows) -> Iterator[str]:
    description, _, example = command.help.partition("Example: ")
    yield from (f"### {words}", prose(description), f"```sh\n{example}\n```")
    if own := [row for row in _rows(command) if row not in shared]:
        yield table("Argument or flag", own)
    if others := [f"`{row[0].split()[0]}`" for row in _rows(command) if row in shared]:
        yield f"It takes these [shared flags](#shared-flags): {', '.join(others)}."


def _leaves(words: str, command: Any) -> Iterator[tuple[str, Any]]:
    if not hasattr(command, "commands"):
        yield words, command
    for name, inner in getattr(command, "commands", {}).items():
        yield from _leaves(f"{words} {name}", inner)


def _rows(command: Any) -> Rows:
    titled = sections(command, typer.Context(command))
    return [row for rows in titled.values() for row in rows if row[0] != "--help"]
