"""The schema of run.json. To change it, raise VERSION and add a step to packjob/migrations.py."""

from collections import deque
from collections.abc import Callable
from typing import Annotated, Any, Literal, NotRequired

from pydantic import WrapValidator, with_config
from typing_extensions import TypedDict  # pydantic refuses the one in Python 3.11's typing

from packjob.agent.checkout import Checkout
from packjob.pins import Environment

VERSION = 2

_RECENT_LOCKS: deque[tuple[object, Environment]] = deque(maxlen=8)


def _checked_once(stored: object, check: Callable[[object], Environment]) -> Environment:
    """Most of a project's runs have the same lock, and it is the largest part of each."""
    for known, locked in tuple(_RECENT_LOCKS):
        if known == stored:
            return locked
    _RECENT_LOCKS.appendleft((stored, locked := check(stored)))
    return locked


class Blob(TypedDict):
    sha256: str
    size: int


class Mount(TypedDict):
    source: str
    target: str
    writable: bool


class Resources(TypedDict):
    nodes: int
    tasks_per_node: int
    cpus: int
    memory_mib: int
    disk_mib: int | None
    gpus: int
    gpu_type: str | None
    gpu_memory_mib: int | None
    gpu_capability: str | None
    gpu_fit: bool
    time_s: int | None
    queue: str | None
    exclusive: bool


class GpuFit(TypedDict):
    cuda: str
    least_driver: int
    full_driver: int
    least_capability: str
    capability_below: str | None


class ProjectSettings(TypedDict):
    env: list[str]
    queue: str | None
    tables: dict[str, Any]
    flags: NotRequired[list[str]]
    resources: NotRequired[list[Resources]]
    replaced_env: NotRequired[dict[str, str]]


class Variant(TypedDict):
    name: str
    keys: dict[str, str | list[str]]
    row: int | None


@with_config(extra="allow")
class Role(TypedDict):
    """Each further key is a backend's name, and holds its options."""

    name: str
    replicas: int
    is_main: bool
    command: list[str]
    env: dict[str, str]
    resources: Resources
    gpu_fit: GpuFit | None
    gpu_types: list[str]


@with_config(extra="allow")
class Unit(TypedDict):
    """Each further key is a backend's name, and holds its options."""

    name: str
    command: list[str]
    env: dict[str, str]
    resources: Resources
    repeat: int
    vars: dict[str, str]
    base: str | None
    gpu_fit: GpuFit | None
    gpu_types: list[str]
    roles: list[Role]
    hash: str
    environment: str
    own: ProjectSettings
    step: NotRequired[str | None]


class Best(TypedDict):
    step: str
    metric: str
    goal: Literal["max", "min"]


class Step(TypedDict):
    name: str
    code: list[str] | None
    inputs: list[str]
    after: list[str]
    best: Best | None
    reuse: bool | None


class Plan(TypedDict):
    name: str
    units: list[Unit]
    inputs: list[str]
    outputs: list[str] | None
    mounts: list[Mount]
    pass_env: list[str]
    account: str | None
    priority: int | None
    platform: str | None
    nix: bool
    checkpoint: list[str]
    retries: int
    grace_s: int
    secrets: list[str]
    is_shell: bool
    cache: str | None
    swept: list[str]
    at_once: int | None
    deadline_s: int
    metrics: dict[str, str]
    environments: dict[str, Variant]
    unused: list[str]
    own_mounts: list[Mount]
    own_account: str | None
    sites: NotRequired[dict[str, Any]]
    pinned: NotRequired[list[str]]
    step: NotRequired[Step | None]
    steps: NotRequired[list["Plan"]]


class Attempt(TypedDict):
    number: int
    batch: int
    position: int
    disk_mib: int
    unit: Unit | None
    inputs: dict[str, Blob]
    code: NotRequired[int]


class Code(TypedDict):
    """What the run's own keys were before a `retry --new-code`."""

    snapshot: str
    code_hash: NotRequired[str]
    git_commit: str | None
    git_dirty: bool | None
    checkout: Checkout | None
    environments: dict[str, Variant]


class Reused(TypedDict):
    run: str
    unit: str


class UnitRecord(TypedDict):
    name: str
    image: str
    content: str
    attempts: list[Attempt]
    lock: int
    hash: str
    reused: NotRequired[Reused | None]


class Batch(TypedDict):
    folder: str
    job_id: str | None


class Skipped(TypedDict):
    name: str
    run: str
    name_there: str


class Origin(TypedDict):
    run: str
    file: str | None


class Run(TypedDict):
    """What was submitted, and where."""

    version: int
    run: str
    created: str
    packjob: str
    site: str | None
    login: dict[str, Any] | None
    scheduler: str
    runtime: str
    git_commit: str | None
    git_dirty: NotRequired[bool | None]
    checkout: NotRequired[Checkout | None]
    snapshot: str
    inputs: dict[str, Blob]
    units: list[UnitRecord]
    plan: Plan
    locks: list[Annotated[Environment, WrapValidator(_checked_once)]]
    project: str
    batches: list[Batch]
    folder: str | None
    skipped: list[Skipped]
    origin: Origin | None
    step_inputs: NotRequired[dict[str, dict[str, Blob]]]
    code_hash: NotRequired[str]
    earlier_code: NotRequired[list[Code]]
