"""Work out what a project would run. This needs no lock and no network."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from packjob import progress
from packjob.spec import plan as plans
from packjob.spec.flags import Flags
from packjob.spec.plan import Plan
from packjob.spec.project import Overrides, Project
from packjob.spec.site import Site


@dataclass(frozen=True)
class JobOptions:
    """Overrides what packjob.yaml says about the job."""

    command: Sequence[str] = ()
    flags: Flags = field(default_factory=lambda: Flags.parse({}))
    vars: Mapping[str, str] = field(default_factory=dict)
    sweep: Mapping[str, list[str]] = field(default_factory=dict)

    def load(self, folder: Path, run: str | None = None) -> Project:
        """Load a project with these overrides. `run` is the value of `{{run}}`."""
        return Project.load(folder, Overrides(self.vars, run, self.flags.name, self.sweep))

    def plan(self, project: Project, site: Site) -> Plan:
        planned = plans.make(project, site, self.flags, self.command)
        for warning in plans.warnings(planned):
            progress.say(warning)
        return planned


def plan(project: Path, job: JobOptions, site: str | None = None) -> Plan:
    return job.plan(job.load(project), Site.chosen(site))
