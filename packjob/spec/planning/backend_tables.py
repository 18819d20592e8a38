"""Merge a project's backend tables with a site's."""

from packjob.spec.backend_config import MergeContext, WithBackendTables, configs
from packjob.spec.parsing.document import Document
from packjob.spec.resources import Repeats, Resources
from packjob.spec.site import Site


class Tables(WithBackendTables):
    """Holds the keys that may vary between units but that a sweep row cannot override."""

    repeat: Repeats = 1


def merge(site: Site, tables: Tables, project: Document, resources: Resources) -> dict[str, object]:
    """Return a unit's options for each backend, by the backend's name."""
    context = MergeContext(resources, site.document, project)
    return {
        name: config.merge(
            site.file.table(config.site_table), tables.table(config.project_table), context
        )
        for name, config in configs().items()
    }
