"""A command with templates in it. It is split first, so that a value stays within its word."""

import re
import shlex
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import PlainValidator

from packjob.errors import InputError
from packjob.spec.expressions import Expression
from packjob.spec.forms import Parse
from packjob.spec.schema import Section, Variables, split
from packjob.spec.templates import Template, ValueOf

SHELL = ["bash", "-c"]

# Stands for an expression while a command is split. A user's text holds no NUL.
_HOLE = "\0"
# A variable's value as one piece of text, by the quote that is open where it stands.
_READINGS = {"": '"${%s}"', '"': "${%s}", "'": "'\"${%s}\"'"}


def _command(value: object) -> object:
    words: list[Any] = value if isinstance(value, list) else [value]
    if not words or not all(isinstance(word, str) for word in words) or not words[0].strip():
        raise ValueError("expected a command line, or a list of words. Quote a word with a colon.")
    return value


class Launch(Section):
    """What a project and a role both say of the program to start."""

    command: Annotated[str | list[str], PlainValidator(_command)] | None = None
    shell: bool = False
    env: Variables = {}

    def templates(self, place: Callable[..., str], parse: Parse) -> dict[str, Template]:
        """Of its variables."""
        return {n: parse(text, ("env", n), place("env", n)) for n, text in self.env.items()}


@dataclass(frozen=True)
class Words:
    words: list[Template]

    def filled(self, value_of: ValueOf) -> tuple[list[str], dict[str, str]]:
        words = [word.filled(value_of) for word in self.words]
        return ["python", *words] if words[0].endswith(".py") else words, {}


@dataclass(frozen=True)
class Script:
    line: Template
    quotes: list[str]  # the one that is open at each expression

    def filled(self, value_of: ValueOf) -> tuple[list[str], dict[str, str]]:
        """A value that bash could take for more than text reaches it in a variable."""
        quotes, env = iter(self.quotes), dict[str, str]()

        def inert(expression: Expression) -> str:
            value, quote = value_of(expression), next(quotes)
            if shlex.quote(value) == value:
                return value
            env[name := f"PACKJOB_VALUE_{len(env) + 1}"] = value
            return _READINGS[quote] % name

        return [*SHELL, self.line.filled(inert)], env


Command = Words | Script


def parse(written: str | list[str], has_shell: bool, place: str, template: Parse) -> Command:
    if isinstance(written, list):
        if has_shell:
            raise InputError(f"{place}: `shell: true` needs a command line. Write it as text.")
        return Words([template(word, ("command",), place) for word in written])
    line = template(written, ("command",), place)
    holed = line.filled(lambda _: _HOLE)
    if has_shell:
        return Script(line, list(_open_quotes(holed)))
    try:
        words = split(holed)
    except ValueError as error:
        raise InputError(f"{place}: {error}") from None
    if not words:
        raise InputError(f"{place}: it has no words. Write what is to run.")
    waiting = iter(line.expressions)
    pieces = (filter(None, re.split(f"({_HOLE})", word)) for word in words)
    return Words(
        [Template(tuple(next(waiting) if p == _HOLE else p for p in w), place) for w in pieces]
    )


def _open_quotes(holed: str) -> Iterator[str]:
    quote = ""
    for piece in re.findall(r"\\[^\0]|.", holed, re.S):
        if quote == "'" and piece == "\\'":  # where a backslash escapes nothing
            quote = ""
        elif piece in ("'", '"') and quote in ("", piece):
            quote = "" if quote else piece
        elif piece == _HOLE:
            yield quote
