"""The `spool` table of a project and of a site."""

from dataclasses import dataclass

from packjob.spec.backend_config import BackendConfig, BackendOptions, MergeContext
from packjob.spec.parsing.schema import Section


class Table(Section):
    """Settings for the spool queue."""

    nice: int | None = None


@dataclass(frozen=True)
class Options(BackendOptions):
    nice: int = 0


def merge(site: Table, project: Table, context: MergeContext) -> Options:
    return Options(nice=next((t.nice for t in (project, site) if t.nice is not None), 0))


CONFIG = BackendConfig(project_table=Table, site_table=Table, options=Options, merge=merge)
