"""Choose the backend and the runtime for a plan, and have the backend validate it."""

from dataclasses import asdict, dataclass, replace
from typing import Self

from packjob import progress
from packjob.backends import registry
from packjob.backends.base import Backend
from packjob.errors import InputError
from packjob.runtimes import runtime
from packjob.runtimes.runtime import ImageFormat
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
    repository: Reference | None = None  # if the nodes pull the image

    @classmethod
    def validated(
        cls, plan: Plan, site: Site, project: str, scheduler: str | None, runtime_name: str | None
    ) -> Self:
        kind = registry.for_site(scheduler := scheduler or registry.default_for(site), site.file)
        if "$" in site.file.store:
            raise InputError(
                f"{site.document.place('store')}: variables are not expanded here. Write the "
                "folder's own path, which may start with ~/."
            )
        backend = kind(kind.connect(site.file))
        if named := runtime_name or site.file.runtime:
            runtime.check_name(named)
        if plan.steps and not kind.capabilities.orders_steps:
            raise InputError(
                f"the backend {scheduler} cannot make one job wait for another, so it runs no "
                "`steps`. Use another site."
            )
        for step in plan.by_step():
            named = backend.validate(step, site, named)
        target = cls(site, scheduler, backend, f"{named}")
        if target.image_format == ImageFormat.REGISTRY:
            name = f"{(site.file.registry or '').rstrip('/')}/{component(project)}"
            target = replace(
                target, repository=Reference.parse(name, site.document.place("registry"))
            )
        where = site.name or backend.transport.name
        progress.say(f"Using {scheduler} on {where}, with {target.runtime}")
        return target

    @property
    def image_format(self) -> ImageFormat | None:
        """The form in which the nodes get an image, or None if jobs run on this machine."""
        capabilities, wanted = self.backend.capabilities, runtime.image_format(self.runtime)
        if not capabilities.has_nodes:
            return None
        return (
            ImageFormat.LAYERS
            if wanted == ImageFormat.SIF and not capabilities.takes_sif
            else wanted
        )

    @property
    def transport(self) -> Transport:
        return self.backend.transport

    @property
    def stored_login(self) -> dict[str, object] | None:
        return asdict(self.transport.login) if self.transport.login else None
