"""The output of `plan`: a pipeline's steps as a tree, and each unit's request and command."""

import json
import shlex
from collections import defaultdict
from collections.abc import Iterator

from packjob import records
from packjob.api.plan import Preview
from packjob.cli.views import report, tables
from packjob.runs import serialization
from packjob.runs.results import values
from packjob.spec.step_graph import Graph, Link
from packjob.spec.units import Unit
from packjob.submission.steps import summary


def as_json(preview: Preview) -> str:
    plan = preview.plan
    text = serialization.dumps(plan, is_large := len(plan.units) > records.MANY)
    if not plan.steps:
        return text
    document = json.loads(text)
    for fields, unit in zip(document["units"], plan.units, strict=True):
        fields["name"], fields["reason"] = unit.short_name, preview.reasons.get(unit.name)
        fields["reused_from"] = preview.reused.get(unit.name)
    return records.dumps(document, is_large)


def as_text(preview: Preview) -> str:
    plan = preview.plan
    rows = [
        [
            *filter(None, [unit.step]),
            name,
            report.resources(each.resources),
            shlex.join(each.command),
        ]
        for unit in plan.units
        for name, each in zip(_row_names(unit), unit.requesters, strict=True)
    ]
    if not plan.steps:
        return tables.table(["UNIT", "RESOURCES", "COMMAND"], rows)
    graph = Graph(plan)
    steps = [
        [
            label,
            "; ".join(map(_need, graph.links[step])) or "-",
            summary.of_step(graph.units[step], preview.reasons, preview.reused),
        ]
        for step, label in _tree(graph)
    ]
    steps = [list(map(values.printable, row)) for row in steps]
    return "\n\n".join(
        [
            tables.table(["STEP", "NEEDS", "PLAN"], steps),
            tables.table(["STEP", "UNIT", "RESOURCES", "COMMAND"], rows),
        ]
    )


def _tree(graph: Graph) -> Iterator[tuple[str, str]]:
    """Yield each step with its label, under the last of the steps that it needs."""
    children, order = defaultdict(list), list(graph.links)
    for step, links in graph.links.items():
        children[max((link.step for link in links), key=order.index, default="")].append(step)

    def below(parent: str, indent: str) -> Iterator[tuple[str, str]]:
        for step in children[parent]:
            is_last = step == children[parent][-1]
            yield step, f"{indent}{'`-> ' if is_last else '|-> '}{step}"
            yield from below(step, indent + ("    " if is_last else "|   "))

    for step in children[""]:
        yield step, step
        yield from below(step, "")


def _need(link: Link) -> str:
    if not link.paths:
        return f"after {link.step}"
    whose = "every unit of " if link.takes_all else "the matching unit of " if link.pairs else ""
    if best := link.best:
        whose = f"the unit with the {best.goal} {best.metric} in "
    taken = "all outputs" if link.paths == ["."] else ", ".join(link.paths)
    return f"{taken} from {whose}{link.step}"


def _row_names(unit: Unit) -> list[str]:
    name = unit.short_name
    return [f"{name}: {role.replicas} x {role.name}" for role in unit.roles] or [name]
