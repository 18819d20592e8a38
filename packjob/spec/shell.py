"""Makes a `shell: true` script fail at its first failure, where bash's own options do not."""

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

# A subshell that fails at the end of a list is a failure to errexit, and `set +e` still holds.
_RAISE = b"(exit $?)"
_UNLESS_SIGPIPE = b" || exit $(($? == 141 ? 0 : $?)); } "
_CHAINS = ("list", "pipeline", "redirected_statement", "heredoc_redirect")
_OPERATORS = ("&&", "||", "|", "|&")
# These ask a question, and "no" is no failure.
_TEST = re.compile(
    rb"\s*(?:\[|\(\(|(?:!|test|which|type|hash|command -v|[ef]?grep|pgrep|cmp|diff|false)\s)"
)
# Before an ||, errexit would not hold within a compound command, and `jobs` would list nothing.
_LEFT_ALONE = re.compile(rb"[({]|(?:for|while|until|if|case|select|jobs)\b")
_PIPE_PREFIX = re.compile(rb"(?:\s|\\\n|#.*\n|!\s|time\s+(?:-p\s)?)*")

_Insertion = tuple[int, bytes]


@functools.cache
def _parser() -> Parser:
    return Parser(Language(tree_sitter_bash.language()))


def parse(script: bytes) -> Node:
    return _parser().parse(script).root_node


def within(root: Node) -> Iterator[Node]:
    waiting = [root]
    while waiting:
        yield (node := waiting.pop())
        waiting += reversed(node.named_children)


def strict(script: str) -> str:
    """The script for a bash with errexit and pipefail. A NUL in it stands for a part of a word.

    It fails where `a && b` does, goes on after `a | head`, and runs `x.py` with Python.
    """
    source = script.encode(errors="surrogateescape")
    readable = source.replace(b"\0", b"x")
    statements = [each for each in parse(readable).named_children if each.type != "comment"]
    insertions: list[_Insertion] = []
    for statement in statements:
        if statement.has_error:  # from here on it is bash's to judge
            break
        for node in within(statement):
            if node.type == "command_name":
                insertions += _interpreter(node)
            elif node.type in _CHAINS and node.parent and node.parent.type not in _CHAINS:
                chain = _Chain.of(node, readable)
                insertions += chain.pipes()
                insertions += chain.checks() if node != statements[-1] else []
    insertions.sort(key=lambda each: each[0])
    for place, text in reversed(insertions):
        source = source[:place] + text + source[place:]
    return source.decode(errors="surrogateescape")


def _interpreter(name: Node) -> Iterator[_Insertion]:
    text = (name.text or b"").decode(errors="replace")
    if text.startswith("-"):
        raise ValueError(
            f'bash would run "{text}" as a program. End the line before it with a backslash.'
        )
    if text.strip("\"'").endswith(".py"):
        yield name.start_byte, b"python "


@dataclass(frozen=True)
class _Chain:
    """Commands joined by &&, || and |. The parser nests them in another way than bash does."""

    source: bytes
    operators: list[str]
    starts: list[int]  # of each command
    ends: list[int]
    has_heredoc: bool

    @classmethod
    def of(cls, node: Node, source: bytes) -> Self:
        found, waiting, has_heredoc = [], [node], False
        while waiting:
            if (part := waiting.pop()).type in _CHAINS:
                waiting += reversed(part.children)
            elif part.type in _OPERATORS:
                found.append(part)
            elif part.type == "heredoc_end":
                has_heredoc = part.end_byte == node.end_byte
        starts = [node.start_byte, *(each.end_byte for each in found)]
        ends = [*(each.start_byte for each in found), node.end_byte]
        return cls(source, [each.type for each in found], starts, ends, has_heredoc)

    def pipes(self) -> Iterator[_Insertion]:
        """A command that is killed because its reader has had enough has not failed."""
        for number, operator in enumerate(self.operators):
            if operator not in ("|", "|&"):
                continue
            is_last_pipe = self.operators[number + 1 : number + 2] not in (["|"], ["|&"])
            reads_all = is_last_pipe and self._text(number + 1).split()[:1] == [b"tee"]
            if not (reads_all or _LEFT_ALONE.match(self.source, start := self._start(number))):
                yield start, b"{ "
                yield self.ends[number], _UNLESS_SIGPIPE

    def checks(self) -> Iterator[_Insertion]:
        """errexit passes over the failure of any command of an && list but the last."""
        joints = [n for n, operator in enumerate(self.operators) if operator in ("&&", "||")]
        unchecked: list[int] = []
        opening = None
        for number in joints:
            if self.operators[number] == "||":
                unchecked, opening = [], None
            elif _TEST.match(self._text(number) + b" "):
                unchecked, opening = [], self.starts[number + 1]
            else:
                unchecked.append(number)
        if unchecked:
            yield self.ends[-1], (b"\n" if self.has_heredoc else b" || ") + _RAISE
            if opening:
                yield opening, b" { "
                yield self.ends[-1], b"; }"

    def _text(self, number: int) -> bytes:
        return self.source[self.starts[number] : self.ends[number]]

    def _start(self, number: int) -> int:
        prefix = _PIPE_PREFIX.match(self.source, self.starts[number])
        return prefix.end() if prefix else self.starts[number]
