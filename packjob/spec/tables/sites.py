"""The `sites` table, with which a project changes its settings for one site."""

from collections.abc import Callable
from typing import Any, Self

from packjob import plugins
from packjob.spec.backend_config import WithBackendTables, configs
from packjob.spec.parsing.document import Document, Keys
from packjob.spec.parsing.schema import Variables
from packjob.spec.resources import Request
from packjob.spec.tables.project_file import Account, Mounts

Written = dict[str, Any]  # the table as packjob.yaml has it, with its templates filled in


class SiteOverrides(WithBackendTables):
    """What replaces the project's own settings on one site."""

    resources: Request = Request.model_construct()
    mounts: Mounts = []
    env: Variables = {}
    account: Account | None = None

    @classmethod
    def for_site(
        cls, written: Written, site: str | None, place: Callable[..., str] | None = None
    ) -> Self:
        """Return a site's entry. Without a site, that is the entry `local`."""
        name = site or plugins.LOCAL

        def place_of(keys: Keys) -> str:
            return place("sites", name, *keys) if place else f"run.json: sites.{name}"

        return cls.of(Document("sites", written.get(name) or {}), place_of)

    @property
    def backend_tables(self) -> dict[str, Any]:
        return self.model_dump(include=set(configs()), exclude_defaults=True)
