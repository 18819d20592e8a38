"""The `htcondor` table of a project and of a site."""

from dataclasses import dataclass, field, replace
from typing import Annotated, Literal, Self

from packjob.spec.backend_config import BackendConfig, BackendOptions, MergeContext
from packjob.spec.parsing.schema import NAME, NAME_REMEDY, Line, Section, matching, named, parsed
from packjob.spec.resources import Count, Resources
from packjob.spec.templating import templates


def _one_line(text: str) -> str:
    if text.endswith("\\"):
        raise ValueError("a backslash at the end would join the next line to it. Remove it.")
    return " ".join(line.strip() for line in text.splitlines())


Expression = Annotated[str, parsed(_one_line)]


class ProjectTable(Section):
    """The HTCondor settings of a job."""

    requirements: Expression | None = None
    attributes: Annotated[dict[str, Line], named(rf"\+?{NAME}", NAME_REMEDY)] = {}
    submit: Annotated[dict[str, Expression], named(rf"(\+|MY\.)?{NAME}", NAME_REMEDY)] = {}


class Staging(Section):
    """A folder on the access point from which nodes get large files."""

    folder: Annotated[str, matching(r"/.*", "Write an absolute path.")]
    url: Annotated[str, matching(r"\w+://[^\s,]*", "Write it as osdf:///PATH.")] | None = None


class SiteTable(ProjectTable):
    """How the pool is set up, and the HTCondor settings of all its jobs."""

    gpu_attributes: Literal["require_gpus", "legacy", "names"] = "require_gpus"
    mount_variable: Annotated[str, matching(NAME, NAME_REMEDY)] | None = None
    shared_filesystem: bool = False
    staging: Staging | None = None
    transfer_layers: Literal["missing", "all"] = "missing"
    docker_image: Literal["digest", "tag"] = "digest"
    max_starts: Count | None = None


@dataclass(frozen=True)
class Options(BackendOptions):
    """The site's and the project's tables, merged for one unit."""

    requirements: list[str] = field(default_factory=list)
    attributes: dict[str, str] = field(default_factory=dict)
    submit: dict[str, str] = field(default_factory=dict)
    formulas: dict[str, str] = field(default_factory=dict)  # of the computed attributes

    def resized(self, resources: Resources) -> Self:
        if not self.formulas:
            return self
        values = {
            name: templates.from_request(text, resources, f"htcondor.attributes.{name}")
            for name, text in self.formulas.items()
        }
        known = {name: value for name, value in values.items() if value is not None}
        return replace(self, attributes=self.attributes | known)

    def summary(self) -> dict[str, str]:
        return {"requirements": " && ".join(self.requirements), **self.attributes, **self.submit}


def _merge(site: SiteTable, project: ProjectTable, context: MergeContext) -> Options:
    """Join the requirements. The project's attributes and lines override the site's."""
    options = Options()
    for table, document in ((site, context.site), (project, context.project)):
        if table.requirements:
            options.requirements.append(table.requirements)
        for name, text in table.attributes.items():
            value = templates.from_request(
                text, context.resources, document.place("htcondor", "attributes", name)
            )
            if value is not None:
                options.attributes[name.removeprefix("+")] = value
                options.formulas.pop(name.removeprefix("+"), None)
            if value != text:
                options.formulas[name.removeprefix("+")] = text
        options.submit.update(table.submit)
    return options


# Through Chirp, a job could read and write any of the user's files on the access point.
_NO_CHIRP = {"attributes": {"WantIOProxy": "false"}}

CONFIG = BackendConfig(
    ProjectTable,
    SiteTable,
    Options,
    _merge,
    untrusted_table=_NO_CHIRP,
    deferred_keys=("attributes",),
)
