"""The `htcondor` table of a project and of a site."""

from dataclasses import dataclass, field, replace
from typing import Annotated, Literal

from packjob.spec import templates
from packjob.spec.document import Document
from packjob.spec.resources import Resources
from packjob.spec.schema import NAME, NAME_REMEDY, Line, Section, matching, named, parsed


def _one_line(text: str) -> str:
    if text.endswith("\\"):
        raise ValueError("a backslash at the end would swallow the next line. Remove it.")
    return " ".join(line.strip() for line in text.splitlines())


Expression = Annotated[str, parsed(_one_line)]


class ProjectTable(Section):
    requirements: Expression | None = None
    attributes: Annotated[dict[str, Line], named(rf"\+?{NAME}", NAME_REMEDY)] = {}
    submit: Annotated[dict[str, Expression], named(rf"(\+|MY\.)?{NAME}", NAME_REMEDY)] = {}


class SiteTable(ProjectTable):
    gpu_attributes: Literal["require_gpus", "legacy", "names"] = "require_gpus"
    mount_variable: Annotated[str, matching(NAME, NAME_REMEDY)] | None = None
    shared_filesystem: bool = False


@dataclass(frozen=True)
class Options:
    """A unit's share of both tables."""

    requirements: list[str] = field(default_factory=list)
    attributes: dict[str, str] = field(default_factory=dict)
    submit: dict[str, str] = field(default_factory=dict)
    formulas: dict[str, str] = field(default_factory=dict)  # of the attributes that are computed


def settle(resources: Resources, *tables: tuple[ProjectTable, Document]) -> Options:
    """Requirements add up. An attribute or a line of a later table beats an earlier one."""
    options = Options()
    for table, document in tables:
        if table.requirements:
            options.requirements.append(table.requirements)
        for name, text in table.attributes.items():
            value = templates.from_request(
                text, resources, document.place("htcondor", "attributes", name)
            )
            if value is not None:
                options.attributes[name.removeprefix("+")] = value
                options.formulas.pop(name.removeprefix("+"), None)
            if value != text:
                options.formulas[name.removeprefix("+")] = text
        options.submit.update(table.submit)
    return options


def recomputed(options: Options, resources: Resources) -> Options:
    if not options.formulas:
        return options
    values = {
        name: templates.from_request(text, resources, f"htcondor.attributes.{name}")
        for name, text in options.formulas.items()
    }
    known = {name: value for name, value in values.items() if value is not None}
    return replace(options, attributes=options.attributes | known)
