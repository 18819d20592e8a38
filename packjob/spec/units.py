"""One point of a sweep, with all that it asks for."""

import functools
import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self, TypeVar

from packjob.agent.gpus import Fit
from packjob.agent.protocol import task_folder
from packjob.spec.backend_config import BackendOptions
from packjob.spec.resources import Resources
from packjob.spec.tables.environments import DEFAULT

Options = TypeVar("Options", bound=BackendOptions)

_CANONICAL = json.JSONEncoder(sort_keys=True, check_circular=False)


@dataclass(frozen=True)
class Role:
    """Its command and variables hold what only a node knows, as node/late.py writes it."""

    name: str
    replicas: int
    is_main: bool
    command: list[str]
    env: dict[str, str]  # besides the unit's
    resources: Resources  # of each replica
    options: dict[str, object] = field(default_factory=dict)
    gpu_fit: Fit | None = None
    gpu_types: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class ProjectSettings:
    """What the project and the flags gave a unit, of all that a site may give too."""

    env: list[str] = field(default_factory=list)  # the names
    queue: str | None = None
    tables: dict[str, object] = field(default_factory=dict)  # the schedulers', as written


@dataclass(frozen=True)
class Unit:
    name: str
    command: list[str]  # with roles, that of the first main one
    env: dict[str, str]
    resources: Resources
    options: dict[str, object] = field(default_factory=dict)  # each backend's, by its name
    repeat: int = 1
    vars: dict[str, str] = field(default_factory=dict)
    base: str | None = None  # None: packjob's own base
    gpu_fit: Fit | None = None  # these two are known only once there is a lock
    gpu_types: list[str] = field(default_factory=list)
    roles: list[Role] = field(default_factory=list)  # the first is a main one
    hash: str = ""  # of all that is known without a lock
    environment: str = DEFAULT  # its name among the plan's
    own: ProjectSettings = field(default_factory=ProjectSettings)

    @property
    def replicas(self) -> list[str]:
        return [task_folder(role.name, n) for role in self.roles for n in range(role.replicas)]

    @property
    def tasks(self) -> int:
        return sum(role.replicas for role in self.roles) or self.resources.tasks

    @property
    def requesters(self) -> "Sequence[Unit | Role]":
        """Those whose requests reach the scheduler."""
        return self.roles or [self]

    @property
    def with_roles(self) -> "Sequence[Unit | Role]":
        return [self, *self.roles]

    @property
    def max_gpu_role(self) -> "Unit | Role":
        """Of those, the one that asks for most GPUs."""
        return max(self.requesters, key=lambda each: each.resources.gpus)

    def options_of(self, kind: type[Options]) -> Options:
        """Return the backend's options of this class, or their defaults."""
        return next((each for each in self.options.values() if isinstance(each, kind)), kind())

    def for_role(self, role: Role) -> Self:
        """The unit with what one replica of a role needs."""
        fitted = replace(self, gpu_fit=role.gpu_fit, gpu_types=role.gpu_types)
        return replace(fitted, resources=role.resources, options=role.options)


def fingerprint(unit: Unit, environment: Mapping[str, object]) -> str:
    roles = {
        role.name: [role.replicas, role.is_main, role.command, role.env, _stated(role.resources)]
        for role in unit.roles
    }
    runs = roles or unit.command  # which of the main roles is first is only an order of keys
    facts = [unit.vars, runs, unit.env, _stated(unit.resources), unit.repeat, environment]
    return hashlib.sha256(_CANONICAL.encode(facts).encode()).hexdigest()[:16]


@functools.lru_cache(maxsize=4096)
def _stated(asked: Resources) -> str:
    """Without the defaults, so that a packjob which knows more resources gives the same hash."""
    usual = vars(Resources())
    return _CANONICAL.encode({k: value for k, value in vars(asked).items() if value != usual[k]})
