"""The keys of packjob.yaml."""

from functools import partial
from typing import Annotated, Any, Self

from pydantic import model_validator

from packjob import platforms
from packjob.spec import paths
from packjob.spec.backend_config import WithBackendTables
from packjob.spec.commands import Launch
from packjob.spec.outputs import output_pattern
from packjob.spec.parsing import quantities
from packjob.spec.parsing.schema import KeyedError, Line, Many, Section, matching, parsed
from packjob.spec.parsing.versions import Versioned
from packjob.spec.paths import Mount
from packjob.spec.resources import Count, Repeats, Request
from packjob.spec.steps.step import Best, Step
from packjob.spec.tables.environments import Environment
from packjob.spec.tables.metrics import Metrics
from packjob.spec.tables.roles import Roles

GRACE_S = 60
DEADLINE_S = 1800

Platform = Annotated[str, parsed(platforms.parse)]
Priority = Annotated[int, parsed(partial(quantities.whole, least=-(10**9)))]
Retries = Annotated[int, parsed(partial(quantities.whole, least=0))]
Account = Annotated[str, matching(r"[\w.@-]+", "Use letters, digits and . _ @ - only.")]
Metric = Annotated[str, matching(r"[^\t\r\n]+", "Write the name of one metric.")]
Mounts = Many[Annotated[Mount, parsed(Mount.parse)]]


def _secret(text: str) -> str:
    if not (text.isascii() and text.isidentifier()):  # the text may be the secret itself
        raise ValueError("expected a variable's name, like HF_TOKEN. Export its value instead.")
    return text


class JobTable(Launch, WithBackendTables):
    """The keys that describe a job, at the top of the file or in a step."""

    name: Line | None = None
    vars: dict[str, str] = {}
    environment: Environment = Environment.model_construct()
    resources: Request = Request.model_construct()
    inputs: Many[Annotated[str, parsed(paths.input_path)]] = []
    outputs: Many[Annotated[str, parsed(output_pattern)]] | None = None
    checkpoint: Many[Annotated[str, parsed(paths.checkpoint_path)]] = []
    retries: Retries = 0
    grace: Annotated[int, parsed(quantities.seconds)] = GRACE_S
    secrets: Many[Annotated[str, parsed(_secret)]] = []
    mounts: Mounts = []
    account: Account | None = None
    priority: Priority | None = None
    repeat: Repeats = 1
    sweep: Any = None  # sweep.py reads it, as its keys are the user's own
    samples: Repeats | None = None
    at_once: Count | None = None
    roles: Roles = {}
    deadline: Annotated[int, parsed(quantities.seconds)] = DEADLINE_S
    metrics: Metrics = {}
    sites: dict[str, Any] = {}  # sites.py reads each, as it has the backends' tables

    @model_validator(mode="after")
    def _runs_one_thing(self) -> Self:
        if self.command and self.roles:
            raise KeyedError("command", "each role has a command of its own. Remove this one.")
        return self


class BestTable(Section):
    step: Line
    max: Metric | None = None
    min: Metric | None = None

    @model_validator(mode="after")
    def _has_one_metric(self) -> Self:
        if bool(self.max) == bool(self.min):
            raise ValueError("expected one of `max` and `min`. Write one like max: accuracy.")
        return self


class StepTable(JobTable):
    code: Many[Annotated[str, parsed(paths.code_pattern)]] | None = None
    after: Many[Line] = []
    best: BestTable | None = None
    reuse: bool | None = None

    def as_step(self, name: str) -> Step:
        table, best = self.best, None
        if table:
            best = Best(table.step, table.max or table.min or "", "max" if table.max else "min")
        inputs = list(filter(paths.step_input, self.inputs))
        return Step(name, self.code, inputs, self.after, best, self.reuse)


class ProjectFile(JobTable, Versioned):
    steps: dict[str, Any] = {}  # steps/documents.py reads it, since the other keys are its defaults

    @classmethod
    def _advice(cls, key: str) -> str:
        is_of_step = key in StepTable.model_fields
        return 'It belongs in a step, under "steps:".' if is_of_step else super()._advice(key)
