"""Work out what a project would run. This locks, builds and sends nothing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from packjob import progress
from packjob.spec import pipelines
from packjob.spec import plan as plans
from packjob.spec.flags import Flags
from packjob.spec.plan import Plan
from packjob.spec.project import Overrides, Project
from packjob.spec.site import Site
from packjob.spec.sweeps.sweep import Given


@dataclass(frozen=True)
class JobOptions:
    """Overrides what packjob.yaml says about the job."""

    command: Sequence[str] = ()
    flags: Flags = field(default_factory=lambda: Flags.parse({}))
    vars: Mapping[str, str] = field(default_factory=dict)
    sweep: Given = field(default_factory=dict)
    steps: Sequence[str] = ()  # only these, and those that they need
    keywords: Mapping[str, object] = field(default_factory=dict)  # keys of the file, from Python

    def load(self, folder: Path, run: str | None = None) -> Project:
        """Load a project with these overrides. `run` is the value of `{{run}}`."""
        flags = self.flags
        return Project.load(
            folder, Overrides(self.vars, run, flags.name, self.sweep, flags.samples, self.keywords)
        )

    def plan(self, project: Project, site: Site) -> Plan:
        planned = pipelines.make(project, site, self.flags, self.command, self.steps)
        for warning in [*plans.warnings(planned), *pipelines.warnings(planned)]:
            progress.say(warning)
        return planned


@dataclass(frozen=True)
class Preview:
    plan: Plan
    # In a pipeline, each unit's name is in one of these.
    reasons: Mapping[str, str] = field(default_factory=dict)  # why it would run
    reused: Mapping[str, str] = field(default_factory=dict)  # the run that has its result


def plan(project: Path, job: JobOptions, site: str | None = None, reuse: bool = True) -> Preview:
    """For a pipeline, this asks the sites of earlier runs that are not fetched."""
    planned = job.plan(loaded := job.load(project), chosen := Site.chosen(site))
    if not planned.steps:
        return Preview(planned)
    from packjob.submission import preview

    return Preview(planned, *preview.of(loaded, planned, chosen, reuse))
