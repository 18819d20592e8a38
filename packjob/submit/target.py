"""Choose the backend and the runtime for a plan, and have the backend validate it."""

from dataclasses import asdict, dataclass
from typing import Self

from packjob import progress
from packjob.backends import registry
from packjob.backends.base import Backend
from packjob.runtimes import runtime
from packjob.spec.plan import Plan
from packjob.spec.site import Site
from packjob.store.registry.reference import Reference, component
from packjob.transport.base import Transport


@dataclass(frozen=True)
class Target:
    site: Site
    scheduler: str
    backend: Backend
    runtime: str
    repository: Reference | None  # if the nodes pull the image

    @classmethod
    def validated(
        cls, plan: Plan, site: Site, project: str, scheduler: str | None, runtime_name: str | None
    ) -> Self:
        kind = registry.load(scheduler := scheduler or registry.default_for(site))
        backend = kind(kind.connect(site.file))
        if named := runtime_name or site.file.runtime:
            runtime.check_name(named)
        chosen, repository = backend.validate(plan, site, named), None
        if kind.capabilities.has_nodes and chosen == "docker":
            name = f"{(site.file.registry or '').rstrip('/')}/{component(project)}"
            repository = Reference.parse(name, site.document.place("registry"))
        progress.say(f"Using {scheduler} on {site.name or backend.transport.name}, with {chosen}")
        return cls(site, scheduler, backend, chosen, repository)

    @property
    def transport(self) -> Transport:
        return self.backend.transport

    @property
    def stored_login(self) -> dict[str, object] | None:
        return asdict(self.transport.login) if self.transport.login else None
