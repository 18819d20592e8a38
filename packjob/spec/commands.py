"""Parse a command that holds templates. It is split first, so a value stays within its word."""

import re
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import PlainValidator

from packjob.errors import InputError
from packjob.spec.command_text import (
    HOLE,
    WRAPPERS,
    check_program,
    check_spaces,
    lines,
    open_quotes,
    uncommented,
)
from packjob.spec.parsing.schema import Section, Variables
from packjob.spec.templating.expressions import Expression
from packjob.spec.templating.table_templates import Parse
from packjob.spec.templating.templates import Template, ValueOf

SHELL = ["bash", "-c"]
STRICT_SHELL = ["bash", "-eo", "pipefail", "-c"]
# The code of each_task.sh travels in a variable, so that `plan` shows the user's script.
_EACH_TASK_VARIABLE = "PACKJOB_EACH_TASK"
_FIRST_TASK_SHELL = [*SHELL, f'eval "${_EACH_TASK_VARIABLE}"', "bash"]

# How to expand a variable as one piece of text, by the quote that is open at that place.
_EXPANSIONS = {"": '"${%s}"', '"': "${%s}", "'": "'\"${%s}\"'"}


def _command(value: object) -> object:
    words: list[Any] = value if isinstance(value, list) else [value]
    if not words or not all(isinstance(word, str) for word in words) or not words[0].strip():
        raise ValueError("expected a command line, or a list of words. Quote a word with a colon.")
    return value


class Launch(Section):
    """The keys with which a project or a role describes the program to start."""

    command: Annotated[str | list[str], PlainValidator(_command)] | None = None
    shell: bool = False
    env: Variables = {}

    def templates(self, place: Callable[..., str], parse: Parse) -> dict[str, Template]:
        """Parse the templates of the `env` values."""
        return {n: parse(text, ("env", n), place("env", n)) for n, text in self.env.items()}


@dataclass(frozen=True)
class Words:
    """A command given as a list of words."""

    words: list[Template]

    def filled(self, value_of: ValueOf) -> tuple[list[str], dict[str, str]]:
        return _with_interpreter([word.filled(value_of) for word in self.words]), {}


@dataclass(frozen=True)
class Lines:
    """One command on each line. A line that starts with a dash continues the one before it."""

    lines: list[Words]

    def filled(self, value_of: ValueOf) -> tuple[list[str], dict[str, str]]:
        """Return the command. With several lines, the words are bash's arguments and stay text."""
        commands: list[list[str]] = []
        for line in self.lines:
            words = [word.filled(value_of) for word in line.words]
            if commands and words[0].startswith("-"):
                commands[-1] += words
            else:
                commands.append(_with_interpreter(words))
        if len(commands) == 1 and not _is_timed(commands[0]):
            return commands[0], {}
        calls, arguments = [], list[str]()
        for words in commands:
            keyword, words = ("time ", words[1:]) if _is_timed(words) else ("", words)
            calls.append(f'{keyword}"${{@:{len(arguments) + 1}:{len(words)}}}"')
            arguments += words
        return [*STRICT_SHELL, "; ".join(calls), "bash", *arguments], {}


def _with_interpreter(words: list[str]) -> list[str]:
    if words[0] in WRAPPERS and words[1:]:
        return [words[0], *_with_interpreter(words[1:])]
    return ["python", *words] if words[0].endswith(".py") else words


def _is_timed(words: list[str]) -> bool:
    """Return whether the line needs bash's `time`. Few images have a program of that name."""
    return words[0] == "time" and len(words) > 1 and not words[1].startswith("-")


@dataclass(frozen=True)
class Script:
    """A command line for bash, as with `shell: true`."""

    line: Template
    quotes: list[str]  # the quote that is open at each expression
    task_code: str | None  # each_task.sh, if the script uses it

    def filled(self, value_of: ValueOf) -> tuple[list[str], dict[str, str]]:
        """Return the command and its variables, which carry values that bash would interpret."""
        quotes, env = iter(self.quotes), dict[str, str]()

        def as_text(expression: Expression) -> str:
            value, quote = value_of(expression), next(quotes)
            if shlex.quote(value) == value:
                return value
            env[name := f"PACKJOB_VALUE_{len(env) + 1}"] = value
            return _EXPANSIONS[quote] % name

        if self.task_code:
            env[_EACH_TASK_VARIABLE] = self.task_code
        return [
            *(_FIRST_TASK_SHELL if self.task_code else STRICT_SHELL),
            self.line.filled(as_text),
        ], env


Command = Words | Lines | Script


def parse(written: str | list[str], has_shell: bool, place: str, template: Parse) -> Command:
    if isinstance(written, list):
        if has_shell:
            raise InputError(f"{place}: `shell: true` needs a command line. Write it as text.")
        return Words([template(word, ("command",), place) for word in written])
    line = template(written, ("command",), place)
    masked = line.filled(lambda _: HOLE)
    remaining = iter(line.expressions)

    def restored(text: str) -> Template:
        pieces = filter(None, re.split(f"({HOLE})", text))
        return Template(tuple(next(remaining) if p == HOLE else p for p in pieces), place)

    try:
        check_spaces(masked)
        if has_shell:
            from packjob.spec import shell  # loads tree-sitter, which other commands do not need

            code = Path(__file__).with_name("each_task.sh")
            task_code = code.read_text() if shell.calls_each_task(masked) else None
            return Script(restored(shell.strict(masked)), list(open_quotes(masked)), task_code)
        commands: list[Words] = []
        for words, comment in lines(masked):
            if words and commands:
                check_program(words[0])
            commands += [Words(list(map(restored, words)))] if words else []
            restored(comment)  # skips the comment's expressions
    except ValueError as error:
        raise InputError(f"{place}: {error}") from None
    if not commands:
        raise InputError(f"{place}: the command is empty. Write the program to run.")
    return Lines(commands)


def words_of(command: list[str]) -> list[str]:
    """Return the words of a planned command, including those of a script that it gives to bash."""
    for start in (_FIRST_TASK_SHELL, SHELL, STRICT_SHELL):
        if command[: len(start)] == start and (rest := command[len(start) :]):
            return [*uncommented(rest[0]).split(), *rest[1:]]
    return command
