"""Where and how a plan is to run."""

from dataclasses import dataclass
from typing import Self

from packjob import progress
from packjob.backends import logins, registry
from packjob.backends.base import Backend
from packjob.backends.logins import Login, host_of
from packjob.runtimes import runtime
from packjob.spec.plan import Plan
from packjob.spec.site import Site
from packjob.store.registry.reference import Reference, component
from packjob.transport.base import Transport


@dataclass(frozen=True)
class Target:
    site: Site
    login: Login | None
    kind: str
    host: Transport
    scheduler: Backend
    runtime: str
    repository: Reference | None  # if the nodes pull the image

    @classmethod
    def accepting(
        cls, plan: Plan, site: Site, project: str, kind: str | None, runtime_name: str | None
    ) -> Self:
        keys, kind = site.file, kind or registry.usual(site)
        login = logins.of_site(keys, kind)
        host = host_of(login, None if kind == "local" else keys.store)
        chosen = registry.find(kind, host)
        if named := runtime_name or keys.runtime:
            runtime.check_name(named)
        entered, repository = chosen.accept(plan, site, named), None
        if chosen.has_nodes and entered == "docker":
            name = f"{(keys.registry or '').rstrip('/')}/{component(project)}"
            repository = Reference.parse(name, site.document.place("registry"))
        progress.say(f"Using {kind} on {site.name or host.name}, with {entered}")
        return cls(site, login, kind, host, chosen, entered, repository)
