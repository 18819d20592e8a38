"""The choice among a project's environments, for the commands that lock, build and check."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Self

import typer

from packjob.errors import InputError, suggestion

if TYPE_CHECKING:
    from packjob.build.lock.environment_spec import EnvironmentSpec
    from packjob.spec.flags import Flags
    from packjob.spec.plan import Plan
    from packjob.spec.project import Project

Name = Annotated[
    str | None,
    typer.Option("--environment", metavar="NAME", help="Only this one, as the lock names it."),
]


@dataclass(frozen=True)
class Choice:
    project: "Project"
    wishes: "list[EnvironmentSpec]"

    @classmethod
    def of(cls, var: list[str] | None, sweep: list[str] | None, name: str | None) -> Self:
        from packjob.build.lock import environment_spec
        from packjob.spec import flags
        from packjob.spec.project import Overrides, Project

        occasion = Overrides(flags.pairs("--var", var or []), sweep=flags.lists(sweep or []))
        project = Project.load(Path.cwd(), occasion)
        found = {asked.name: asked for asked in environment_spec.of_project(project)}
        if name is not None and name not in found:
            raise InputError(
                f'--environment: the project has no "{name}". {suggestion(name, found)}'
            )
        return cls(project, [found[name]] if name else list(found.values()))

    def only(self, purpose: str) -> "EnvironmentSpec":
        first, *others = self.wishes
        if others:
            raise InputError(
                f"{purpose} takes one environment, and the project has {len(self.wishes)}: "
                f"{'; '.join(asked.name for asked in self.wishes)}. Choose with "
                f"--environment {first.name}, or set the variables that it uses with --var K=V."
            )
        return first

    def plan(self, flags: "Flags") -> "Plan":
        """Of the units that run in the chosen environments."""
        from packjob.build.lock import environment_spec
        from packjob.spec import plan
        from packjob.spec.site import Site

        whole, names = plan.make(self.project, Site(), flags), {each.name for each in self.wishes}
        pairs = zip(whole.units, environment_spec.of_units(self.project, whole), strict=True)
        return replace(whole, units=[unit for unit, asked in pairs if asked.name in names])
