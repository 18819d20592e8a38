"""The `lsf` table of a project and of a site."""

from dataclasses import dataclass, field
from typing import Annotated

from packjob.spec.backend_config import BackendConfig, BackendOptions, MergeContext
from packjob.spec.parsing.schema import NAME, NAME_REMEDY, Line, Section, Words, matching

Selection = Annotated[
    str, matching(r"[^\[\]\r\n]+", "Write, on one line, only what goes inside select[ ].")
]

_MISPLACED_KEYS = {
    "queue": "Write it under `resources:` or at the top of a site's file.",
    "project": "Write it as `account:`, at the top of the file.",
}


class Table(Section):
    """The LSF settings of a job."""

    options: Words = []
    select: Selection | None = None
    host_group: Line | None = None
    application: Line | None = None

    @classmethod
    def _advice(cls, key: str) -> str:
        return _MISPLACED_KEYS.get(key) or super()._advice(key)


class SiteTable(Table):
    """How the cluster starts containers, and the LSF settings of all its jobs."""

    docker_option: Words = []
    mount_variable: Annotated[str, matching(NAME, NAME_REMEDY)] | None = None


@dataclass(frozen=True)
class Options(BackendOptions):
    """The site's and the project's tables, merged for one unit."""

    options: list[str] = field(default_factory=list)
    select: list[str] = field(default_factory=list)  # all must hold
    host_group: str | None = None
    application: str | None = None


def _merge(site: Table, project: Table, _: MergeContext) -> Options:
    """Join the options and the selections, the project's last. For other keys, the project wins."""
    return Options(
        options=site.options + project.options,
        select=[table.select for table in (site, project) if table.select],
        host_group=project.host_group or site.host_group,
        application=project.application or site.application,
    )


CONFIG = BackendConfig(Table, SiteTable, Options, _merge)
