"""A unit is one point of a sweep: a command with its variables and resources."""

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

# Marks an exclusive unit that names no `cpus`. Its resources hold the default of 1.
ALL_CPUS_VARIABLE = "PACKJOB_ALL_CPUS"

_CANONICAL = json.JSONEncoder(sort_keys=True, check_circular=False)


@dataclass(frozen=True)
class Role:
    """Describes one role of a unit.

    Its command and variables may contain placeholders that the agent fills in on the node.
    """

    name: str
    replicas: int
    is_main: bool
    command: list[str]
    env: dict[str, str]  # in addition to the unit's
    resources: Resources  # of each replica
    options: dict[str, object] = field(default_factory=dict)
    gpu_fit: Fit | None = None
    gpu_types: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class ProjectSettings:
    """Records which of a unit's settings came from the project or flags, and not from the site."""

    env: list[str] = field(default_factory=list)  # the names
    queue: str | None = None
    tables: dict[str, object] = field(default_factory=dict)  # the backend tables, as written
    # What flags set, so that `sites:` does not: the keys of `resources`, and variables as $NAME.
    flags: list[str] = field(default_factory=list)
    # The project's values, where its site has changed them. The roles' resources follow the unit's.
    resources: list[Resources] = field(default_factory=list)
    replaced_env: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Unit:
    name: str
    command: list[str]  # with roles, the first main role's command
    env: dict[str, str]
    resources: Resources
    options: dict[str, object] = field(default_factory=dict)  # each backend's, by its name
    repeat: int = 1
    vars: dict[str, str] = field(default_factory=dict)
    base: str | None = None  # None: packjob's own base
    gpu_fit: Fit | None = None  # this and gpu_types are set once there is a lock
    gpu_types: list[str] = field(default_factory=list)
    roles: list[Role] = field(default_factory=list)  # the first is a main role
    hash: str = ""  # covers everything that is known without a lock
    environment: str = DEFAULT  # a key of Plan.environments
    own: ProjectSettings = field(default_factory=ProjectSettings)
    step: str | None = None  # if that step is swept, the name starts with it and a comma

    @property
    def short_name(self) -> str:
        """Return its name within its step."""
        return self.name.removeprefix(f"{self.step},") if self.step else self.name

    @property
    def is_swept(self) -> bool:
        """Return whether it is a unit of a step that has a sweep."""
        return self.step not in (None, self.name)

    @property
    def replicas(self) -> list[str]:
        return [task_folder(role.name, n) for role in self.roles for n in range(role.replicas)]

    @property
    def tasks(self) -> int:
        return sum(role.replicas for role in self.roles) or self.resources.tasks

    @property
    def has_all_cpus(self) -> bool:
        """Return whether its tasks use all cores of their nodes. A retry may have changed that."""
        return (
            ALL_CPUS_VARIABLE in self.env and self.resources.exclusive and self.resources.cpus == 1
        )

    @property
    def requesters(self) -> "Sequence[Unit | Role]":
        """Return the parts that request resources: the roles, or else the unit itself."""
        return self.roles or [self]

    @property
    def with_roles(self) -> "Sequence[Unit | Role]":
        return [self, *self.roles]

    @property
    def max_gpu_role(self) -> "Unit | Role":
        """Return the requester that asks for the most GPUs."""
        return max(self.requesters, key=lambda each: each.resources.gpus)

    def options_of(self, kind: type[Options]) -> Options:
        """Return the backend's options of this class, or their defaults."""
        return next((each for each in self.options.values() if isinstance(each, kind)), kind())

    def for_role(self, role: Role) -> Self:
        """Return the unit with the resources and options of one replica of the role."""
        fitted = replace(self, gpu_fit=role.gpu_fit, gpu_types=role.gpu_types)
        return replace(fitted, resources=role.resources, options=role.options)


def fingerprint(unit: Unit, environment: Mapping[str, object]) -> str:
    roles = {
        role.name: [
            role.replicas,
            role.is_main,
            role.command,
            role.env,
            _without_defaults(role.resources),
        ]
        for role in unit.roles
    }
    runs = roles or unit.command  # the order of the main roles must not change the hash
    facts = [unit.vars, runs, unit.env, _without_defaults(unit.resources), unit.repeat, environment]
    return hashlib.sha256(_CANONICAL.encode(facts).encode()).hexdigest()[:16]


@functools.lru_cache(maxsize=4096)
def _without_defaults(resources: Resources) -> str:
    """Serialize the non-default resources, so that adding a resource to packjob changes no hash."""
    defaults = vars(Resources())
    return _CANONICAL.encode(
        {k: value for k, value in vars(resources).items() if value != defaults[k]}
    )
