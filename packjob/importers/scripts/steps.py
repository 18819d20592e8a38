"""Work out how many tasks a script's srun or mpirun lines start."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from packjob.importers.job import Line
from packjob.importers.layouts import Layout
from packjob.importers.scripts import expansion
from packjob.importers.scripts.expansion import DynamicError

_SPLIT = "Import it as a job of its own, or remove its counts."


@dataclass(frozen=True)
class Step:
    """A command that a launcher starts."""

    line: Line
    layout: Layout
    is_in_background: bool


def tasks_per_node(
    steps: Sequence[Step], nodes: int, allocated: int, variables: Mapping[str, str]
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
            if step.is_in_background and nodes > 1:
                raise step.line.error(
                    "packjob cannot spread single steps over nodes. Make them a job array, or "
                    "request one node."
                )
            continue
        total, each = count(step, step.layout.tasks), count(step, step.layout.tasks_per_node)
        if count(step, step.layout.nodes) not in (None, nodes) or (total or 0) % nodes:
            raise step.line.error(f"it does not use the job's {nodes} nodes equally. {_SPLIT}")
        each = total // nodes if total else each or allocated
        first = first or (each, step)
        if each != first[0]:
            raise step.line.error(
                f"it starts {each * nodes} tasks, and line {first[1].line.number} starts "
                f"{first[0] * nodes}. A job has one number of tasks. {_SPLIT}"
            )
    return first[0] if first else None
