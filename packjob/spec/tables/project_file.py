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
from packjob.spec.parsing.schema import KeyedError, Line, Many, matching, parsed
from packjob.spec.parsing.versions import Versioned
from packjob.spec.paths import Mount
from packjob.spec.resources import Count, Repeats, Request
from packjob.spec.tables.environments import Environment
from packjob.spec.tables.metrics import Metrics
from packjob.spec.tables.roles import Roles

GRACE_S = 60
DEADLINE_S = 1800

Platform = Annotated[str, parsed(platforms.parse)]
Priority = Annotated[int, parsed(partial(quantities.whole, least=-(10**9)))]
Retries = Annotated[int, parsed(partial(quantities.whole, least=0))]
Account = Annotated[str, matching(r"[\w.@-]+", "Use letters, digits and . _ @ - only.")]
Mounts = Many[Annotated[Mount, parsed(Mount.parse)]]


def _secret(text: str) -> str:
    if not (text.isascii() and text.isidentifier()):  # the text may be the secret itself
        raise ValueError("expected a variable's name, like HF_TOKEN. Export its value instead.")
    return text


class ProjectFile(Launch, Versioned, WithBackendTables):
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
