"""The `slurm` table of a project and of a site."""

from dataclasses import dataclass, field
from typing import Annotated, Self

from pydantic import model_validator

from packjob.errors import suggestion
from packjob.spec.backend_config import BackendConfig, BackendOptions, MergeContext
from packjob.spec.parsing.schema import KeyedError, Line, Many, Section, Words, parsed
from packjob.spec.resources import Count

NO_RESERVATION = "none"
OMISSIBLE = (
    *("mem", "mem-per-cpu", "gres", "gpus-per-node", "gpus-per-task", "tmp", "cpus-per-task"),
    *("exclusive", "export", "nice", "no-requeue"),
)

_REQUIRED = {
    "sbatch": "without it there is no job. To run here, use --scheduler local.",
    "isolate": "a job never runs unisolated. Declare what it needs under `mounts:`.",
    "command": "it is the job itself. Remove `skip`.",
}
_OPTIONLESS = {
    "repeat": "Set the count with `repeat:` at the top of packjob.yaml.",
    "command": "Put them in `command:`.",
}


class StageTable(Section):
    options: Words = []
    wrap: Words = []
    skip: bool | None = None


class StagesTable(Section):
    """The stages, in the order in which each calls the next."""

    sbatch: StageTable = StageTable.model_construct()
    repeat: StageTable = StageTable.model_construct()
    srun: StageTable = StageTable.model_construct()
    isolate: StageTable = StageTable.model_construct()
    command: StageTable = StageTable.model_construct()

    @model_validator(mode="after")
    def _check_stages(self) -> Self:
        for name, stage in self:
            if stage.skip and name in _REQUIRED:
                raise KeyedError(name, f"this stage cannot be left out: {_REQUIRED[name]}")
            if stage.options and name in _OPTIONLESS:
                raise KeyedError(name, f"this stage has no options. {_OPTIONLESS[name]}")
        return self


class Table(Section):
    """The Slurm settings of a job."""

    qos: Line | None = None
    constraint: Line | None = None
    reservation: Line | None = None
    stages: StagesTable = StagesTable.model_construct()

    @classmethod
    def _advice(cls, key: str) -> str:
        if key == "partition":
            return "Write it as `queue:`, under `resources:` or at the top of a site's file."
        return super()._advice(key)


def _option(text: str) -> str:
    if (name := text.removeprefix("--")) not in OMISSIBLE:
        raise ValueError(f'"{text}" cannot be left out. {suggestion(name, OMISSIBLE)}')
    return name


class SiteTable(Table):
    """The cluster's rules, and the Slurm settings of all its jobs."""

    omit: Many[Annotated[str, parsed(_option)]] = []
    max_queued: Count | None = None


@dataclass(frozen=True)
class Stage:
    options: list[str] = field(default_factory=list)
    wrap: list[str] = field(default_factory=list)
    skip: bool = False


@dataclass(frozen=True)
class Options(BackendOptions):
    """The site's and the project's tables, merged for one unit."""

    qos: str | None = None
    constraint: str | None = None
    reservation: str | None = None
    stages: dict[str, Stage] = field(default_factory=dict)  # only the changed ones

    def stage(self, name: str) -> Stage:
        return self.stages.get(name, Stage())


def _merge(site: Table, project: Table, _: MergeContext) -> Options:
    """Merge the tables. The project's options come last, and its wrapper runs innermost."""
    stages = {
        name: _stage(getattr(site.stages, name), getattr(project.stages, name))
        for name in StagesTable.model_fields
    }
    reservation = project.reservation or site.reservation
    return Options(
        qos=project.qos or site.qos,
        constraint=project.constraint or site.constraint,
        reservation=None if reservation == NO_RESERVATION else reservation,
        stages={name: stage for name, stage in stages.items() if stage != Stage()},
    )


def _stage(site: StageTable, project: StageTable) -> Stage:
    skip = site.skip if project.skip is None else project.skip
    return Stage(site.options + project.options, site.wrap + project.wrap, bool(skip))


CONFIG = BackendConfig(Table, SiteTable, Options, _merge)
