"""Work out how many tasks a script's srun or mpirun lines start."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from tree_sitter import Node

from packjob.importers.job import Line, Notes
from packjob.importers.layouts import Layout
from packjob.importers.scripts import expansion, syntax
from packjob.importers.scripts.expansion import DynamicError

_SPLIT = "Give it `-n 1` if it only prepares files, or else import it as a job of its own."


@dataclass(frozen=True)
class Step:
    """A command that a launcher starts."""

    line: Line
    layout: Layout
    is_in_background: bool
    has_input: bool  # from a pipe, a file or a here-document
    has_own_output: bool  # to a pipe, a file or a variable

    @classmethod
    def of(cls, command: Node, line: Line, layout: Layout) -> Self:
        around: list[Node] = []
        while command.parent:
            around.append(command)
            command = command.parent
        after = [node.next_sibling.type for node in around if node.next_sibling]
        is_piped = around[0].prev_sibling is not None and around[0].prev_sibling.type == "|"
        # The input of a loop around it is the loop's own.
        reads = any(text[0] == "<" and "/dev/null" not in text for text in _redirects(around[:2]))
        writes = any(text.startswith((">", "&>")) for text in _redirects(around))
        is_captured = any(node.type == "command_substitution" for node in around)
        return cls(
            line,
            layout,
            is_in_background="&" in after,
            has_input=reads or is_piped,
            has_own_output=writes or is_captured or bool({"|", "|&"} & {*after}),
        )

    def check_alone(self, nodes: int, notes: Notes) -> None:
        """Check a step with one task, which will run on the first node with all that it has."""
        if self.is_in_background and (nodes > 1 or self.layout.has_gpus):
            raise self.line.error(
                "packjob cannot give each background step its own node or GPU. Make independent "
                "steps a job array. Write steps that work together, as Ray's do, as `roles`."
            )
        if self.is_in_background:
            notes.add(self.line, "It starts at once, and no longer waits for a free CPU.")

    def check_streams(self, notes: Notes) -> None:
        """Check a step with several tasks, of which only the first has the script's streams."""
        if self.has_input:
            raise self.line.error(
                "only the first task would get its input. Put that input in a file, and have the "
                "command open it."
            )
        if self.has_own_output:
            message = "Its pipe or file gets only the first task's output. The rest is in the logs."
            notes.add(self.line, message)


def _redirects(nodes: Sequence[Node]) -> list[str]:
    parts = (each for node in nodes for each in node.named_children)
    return [syntax.text(each).lstrip("01") for each in parts if each.type.endswith("_redirect")]


def tasks_per_node(
    steps: Sequence[Step], nodes: int, allocated: int, variables: Mapping[str, str], notes: Notes
) -> int | None:
    """Return how many tasks the steps start on each node, or None if no step starts several.

    packjob starts the same tasks for the whole job, so steps that differ are refused.
    """
    scope, first = {name: [text] for name, text in variables.items()}, None

    def count(step: Step, written: str) -> int | None:
        try:
            text = expansion.value(written, scope)
        except DynamicError:
            text = written
        if written and not (text.isdecimal() and text.isascii() and len(text) < 10 and int(text)):
            raise step.line.error(f"cannot tell how many {written} is. Write the number there.")
        return int(text) if written else None

    for step in steps:
        if step.layout.is_single:
            step.check_alone(nodes, notes)
            continue
        total, each = count(step, step.layout.tasks), count(step, step.layout.tasks_per_node)
        if count(step, step.layout.nodes) not in (None, nodes) or (total or 0) % nodes:
            raise step.line.error(f"it does not use the job's {nodes} nodes equally. {_SPLIT}")
        each = total // nodes if total else each or allocated
        if each * nodes > 1:
            step.check_streams(notes)
        first = first or (each, step)
        if each != first[0]:
            raise step.line.error(
                f"it starts {each * nodes} tasks, and line {first[1].line.number} starts "
                f"{first[0] * nodes}. A job has one number of tasks. {_SPLIT}"
            )
    return first[0] if first else None
