"""Choose which of a project's environments to lock, build or check."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

from packjob import platforms
from packjob.build.lock import environment_spec
from packjob.build.lock.environment_spec import EnvironmentSpec
from packjob.errors import InputError, suggestion
from packjob.spec import paths
from packjob.spec.flags import Flags
from packjob.spec.planning import conflicts
from packjob.spec.project import Overrides, Project
from packjob.spec.site import Site
from packjob.spec.sweeps.sweep import Given

if TYPE_CHECKING:
    from packjob.spec.plan import Plan


@dataclass(frozen=True)
class EnvironmentOptions:
    """Narrows a project's environments, and sets their platform. By default all are used."""

    name: str | None = None  # as the lock has it
    vars: Mapping[str, str] = field(default_factory=dict)
    sweep: Given = field(default_factory=dict)
    platform: str | None = None
    site: str | None = None  # only its platform and its mounts are used

    def resolve_platform(self) -> str:
        """Return the given platform, or else the site's, or else the default."""
        if not self.platform:
            return Site.chosen(self.site).file.platform or platforms.DEFAULT
        try:
            return platforms.parse(self.platform)
        except ValueError as error:
            raise InputError(f"--platform: {error}") from None


DEFAULTS = EnvironmentOptions()


@dataclass(frozen=True)
class Environments:
    """Holds a project and the environments that were chosen from it."""

    project: Project
    specs: list[EnvironmentSpec]

    @classmethod
    def load(cls, folder: Path, options: EnvironmentOptions) -> Self:
        project = Project.load(folder.resolve(), Overrides(options.vars, sweep=options.sweep))
        specs, name = {s.name: s for s in environment_spec.of_project(project)}, options.name
        if name is not None and name not in specs:
            raise InputError(
                f'--environment: the project has no "{name}". {suggestion(name, specs)}'
            )
        return cls(project, [specs[name]] if name else list(specs.values()))

    @property
    def inputs(self) -> list[str]:
        """Return the inputs of all steps, after checking that those of each fit together."""
        for job in self.project.jobs:
            conflicts.check_inputs(list(filter(paths.is_pinned, job.file.inputs)), "inputs")
        return self.project.inputs

    def require_one(self, purpose: str) -> EnvironmentSpec:
        """Return the only environment. `purpose` is the flag or command that needs just one."""
        first, *others = self.specs
        if others:
            raise InputError(
                f"{purpose} takes one environment, and the project has {len(self.specs)}: "
                f"{'; '.join(spec.name for spec in self.specs)}. Choose with "
                f"--environment {first.name}, or set the variables that it uses with --var K=V."
            )
        return first

    def plan(self, **flags: str) -> "Plan":
        """Plan the units that run in these environments, or the whole pipeline."""
        from packjob.spec import pipelines

        whole = pipelines.make(self.project, Site(), Flags.parse(flags))
        if whole.steps:  # a step cannot do without the others
            return whole
        names = {spec.name for spec in self.specs}
        pairs = zip(whole.units, environment_spec.of_units(self.project, whole), strict=True)
        return replace(whole, units=[unit for unit, spec in pairs if spec.name in names])
