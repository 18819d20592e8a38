"""Make a `shell: true` script fail at its first failure, where bash's own options do not."""

import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from packjob.spec.command_text import EACH_TASK, WRAPPERS

# Goes before an &&. The command on its left becomes a statement of its own, for which errexit
# holds. Under `set +e` or in a condition, the && still sees that command's status.
_SPLIT = b"; (exit $?) "
_UNLESS_SIGPIPE = b" || exit $(($? == 141 ? 0 : $?)); } "
# A plain `wait` returns 0 whatever the jobs did, so their pids are noted for each (sub)shell.
_NOTE_JOB = b' _packjob_jobs[BASHPID]+=" $!";'
_WAIT = (
    b"_packjob_wait() { local pid code=0; for pid in ${_packjob_jobs[BASHPID]-}; do "
    b"wait $pid || code=$?; done; _packjob_jobs[BASHPID]=; wait; return $code; }; "
)
_CHAINS = ("list", "pipeline", "redirected_statement", "heredoc_redirect")
_OPERATORS = ("&&", "||", "|", "|&")
# Each of these can hold several steps, of which bash reports only the last one's status.
_COMPOUND = re.compile(r"subshell|declaration_command|(compound|\w*for|while|if|case)_statement")
# These ask a question, and "no" is no failure.
_TEST = re.compile(
    rb"\s*(?:\[|\(\(|(?:!|test|which|type|hash|command -v|[ef]?grep|pgrep|cmp|diff|false)\s)"
)
# These run someone else's code, which may not be written for errexit.
_SOURCES = re.compile(rb"\s*(?:source|\.|eval)\s")
# Before an ||, errexit would not hold within a compound command, and `jobs` would list nothing.
_LEFT_ALONE = re.compile(rb"[({]|(?:for|while|until|if|case|select|jobs)\b")
_PIPE_PREFIX = re.compile(rb"(?:\s|\\\n|#.*\n|!\s|time\s+(?:-p\s)?)*")
# A script with one of these manages its jobs itself, or runs its functions in another shell.
_JOB_CONTROL = re.compile(rb"\b(?:p?kill|disown|trap|(?:export|declare) -\w*f|wait[ \t]+[-$%\"\d])")


class _Edit(NamedTuple):
    start: int
    text: bytes
    replaces: int = 0  # bytes


@functools.cache
def _parser() -> Parser:
    return Parser(Language(tree_sitter_bash.language()))


def parse(script: bytes) -> Node:
    return _parser().parse(script).root_node


def within(root: Node) -> Iterator[Node]:
    """Yield a node and all of its named descendants, in the order of the source."""
    waiting = [root]
    while waiting:
        yield (node := waiting.pop())
        waiting += reversed(node.named_children)


class StrayOptionError(ValueError):
    """A command starts with an option, usually because the line before it lacks a backslash."""

    def __init__(self, option: str) -> None:
        super().__init__(
            f'bash would run "{option}" as a program. End the line before it with a backslash.'
        )
        self.option = option


def strict(script: str) -> str:
    """Rewrite a script for a bash with errexit and pipefail. A NUL stands for a part of a word.

    The result fails where `a && b`, `a & wait` or `export X=$(a)` does, goes on after `a | head`,
    and runs `x.py` with Python.
    """
    source = script.encode(errors="surrogateescape")
    readable = source.replace(b"\0", b"x")
    root = parse(readable)
    statements = [each for each in root.named_children if each.type != "comment"]
    has_functions = any(node.type == "function_definition" for node in within(root))
    edits = [] if root.has_error else list(_checked_waits(root, readable))
    for statement in statements:
        if statement.has_error:  # bash reports it
            break
        # The status of a last chain of simple commands is the script's own.
        is_simple = not any(_COMPOUND.fullmatch(node.type) for node in within(statement))
        needs_no_check = statement == statements[-1] and is_simple and not has_functions
        for node in within(statement):
            if node.type == "command_name":
                edits += _interpreter(node)
            elif node.type == "declaration_command":
                edits += _checked_declaration(node, source)
            elif node.type in _CHAINS and node.parent and node.parent.type not in _CHAINS:
                chain = _Chain.of(node, readable)
                edits += [] if needs_no_check else chain.checks()
                edits += chain.pipes()
    edits.sort(key=lambda edit: (edit.start, edit.replaces))
    for start, text, replaces in reversed(edits):
        source = source[:start] + text + source[start + replaces :]
    return source.decode(errors="surrogateescape")


def calls_each_task(script: str) -> bool:
    """Return whether the script uses packjob's `each_task`, and has no function of that name."""
    if EACH_TASK not in script:
        return False
    nodes = within(parse(script.encode(errors="surrogateescape").replace(b"\0", b"x")))
    parents = [
        n.parent.type for n in nodes if n.type == "word" and _text(n) == EACH_TASK and n.parent
    ]
    return bool(parents) and "function_definition" not in parents


def _text(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def _interpreter(name: Node) -> Iterator[_Edit]:
    if _text(name).startswith("-"):
        raise StrayOptionError(_text(name))
    while _text(name) in (*WRAPPERS, EACH_TASK) and name.next_named_sibling:
        name = name.next_named_sibling
    if _text(name).strip("\"'").endswith(".py") and name.type != "file_redirect":
        yield _Edit(name.start_byte, b"python ")


def _checked_waits(root: Node, source: bytes) -> Iterator[_Edit]:
    """Make a plain `wait` fail if one of the jobs that it waits for has failed."""
    nodes = list(within(root))
    waits = [node for node in nodes if node.type == "command" and node.text == b"wait"]
    if waits and not _JOB_CONTROL.search(source):
        yield _Edit(0, _WAIT)
        yield from (_Edit(node.start_byte, b"_packjob_w", 1) for node in waits)
        for node in nodes:
            if node.type != "binary_expression":
                yield from (_Edit(c.end_byte, _NOTE_JOB) for c in node.children if c.type == "&")


def _checked_declaration(node: Node, source: bytes) -> Iterator[_Edit]:
    """Turn `export X=$(a)`, whose status is export's, into `{ v=$(a); export X="$v"; }`."""
    values = [v for each in node.named_children if (v := each.child_by_field_name("value"))]
    calls = (each for value in values for each in within(value))
    calls = (each for each in calls if each.type == "command_substitution")
    if all(_TEST.match((each.text or b"").lstrip(b"$(`")) for each in calls):
        return
    ends = [node.start_byte, *(value.end_byte for value in values)]
    gaps = [source[end : value.start_byte] for end, value in zip(ends, values, strict=False)]
    rest = source[ends[-1] : node.end_byte]
    if b"\0" in b"".join([*gaps, rest]) or any(value.type == "array" for value in values):
        return
    declaration = b""
    for number, (end, gap) in enumerate(zip(ends, gaps, strict=False)):
        yield _Edit(end, (b"; " if number else b"{ ") + b"_packjob_%d=" % number, len(gap))
        declaration += gap + b'"$_packjob_%d"' % number
    # The last byte is replaced too, so that this comes before any other edit at the same end.
    last = ends[-1] - 1
    yield _Edit(last, b"%c; %s; }" % (source[last], declaration + rest), 1 + len(rest))


@dataclass(frozen=True)
class _Chain:
    """Commands joined by &&, || and |. The parser nests them in another way than bash does."""

    source: bytes
    operators: list[str]
    starts: list[int]  # of each command
    ends: list[int]
    is_in_background: bool

    @classmethod
    def of(cls, node: Node, source: bytes) -> Self:
        found, waiting = [], [node]
        while waiting:
            if (part := waiting.pop()).type in _CHAINS:
                waiting += reversed(part.children)
            elif part.type in _OPERATORS:
                found.append(part)
        starts = [node.start_byte, *(each.end_byte for each in found)]
        ends = [*(each.start_byte for each in found), node.end_byte]
        is_in_background = bool(node.next_sibling and node.next_sibling.type == "&")
        return cls(source, [each.type for each in found], starts, ends, is_in_background)

    def pipes(self) -> Iterator[_Edit]:
        """Excuse a command that is killed because its reader has read enough."""
        for number, operator in enumerate(self.operators):
            if operator not in ("|", "|&"):
                continue
            is_last_pipe = self.operators[number + 1 : number + 2] not in (["|"], ["|&"])
            reads_all = is_last_pipe and self._text(number + 1).split()[:1] == [b"tee"]
            if not (reads_all or _LEFT_ALONE.match(self.source, start := self._start(number))):
                yield _Edit(start, b"{ ")
                yield _Edit(self.ends[number], _UNLESS_SIGPIPE)

    def checks(self) -> Iterator[_Edit]:
        """Apply errexit to each command of an && list. bash applies it only to the last."""
        unchecked: list[int] = []
        for number, operator in enumerate(self.operators):
            if operator == "||" or (operator == "&&" and _TEST.match(self._text(number) + b" ")):
                unchecked = []
            elif operator == "&&":
                unchecked.append(number)
        if unchecked and self.is_in_background:
            yield _Edit(self.starts[0], b"{ ")
            yield _Edit(self.ends[-1], b"; }")
        for number in unchecked:
            if _SOURCES.match(self._text(number)):
                yield _Edit(self._start(number), b"{ ")
                yield _Edit(self.ends[number], b" || (exit $?); }")
            yield _Edit(self.ends[number], _SPLIT)

    def _text(self, number: int) -> bytes:
        return self.source[self.starts[number] : self.ends[number]]

    def _start(self, number: int) -> int:
        prefix = _PIPE_PREFIX.match(self.source, self.starts[number])
        return prefix.end() if prefix else self.starts[number]
