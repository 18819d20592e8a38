"""The interface of a backend's `inventory` module: what is free now, and who holds the rest."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from fnmatch import fnmatchcase
from typing import NamedTuple

from packjob import plugins
from packjob.backends.machines import Gpu, Machine
from packjob.errors import InputError, PackjobError
from packjob.spec.site import SiteFile
from packjob.transport.base import NOT_FOUND, Reply, Transport

DEFAULT_QUEUE = ""
UNNAMED = "GPU"  # the model, if the scheduler reports none
MAX_LISTED = 100_000


class Group(StrEnum):
    FREE = "free"
    SHARED = "shared"
    UNKNOWN = "unknown"  # it may be free, as far as the user can see
    UNAVAILABLE = "unavailable"


@dataclass(frozen=True)
class Scope:
    """Holds the filters of `packjob gpus`. A backend applies only `queue`."""

    queue: str | None = None  # its hosts, and the jobs in it
    hosts: Sequence[str] = ()  # patterns for names, and labels
    site: SiteFile = field(default_factory=SiteFile.model_construct)


@dataclass(frozen=True)
class Node:
    name: str
    status: str  # in the scheduler's own word
    is_open: bool  # to new jobs
    cpus: int | None  # None: there is no limit
    cpus_used: int
    gpus: Sequence[Gpu]
    gpus_exclusive: int  # those that nobody holds
    gpus_shared: int  # those that would take a job which shares
    # A job lies within one of these. Most schedulers have one for each host.
    slots: Sequence[Machine]
    vacancies: Sequence[Machine]  # what is left of them
    labels: Collection[str] = ()  # host groups and features
    queues: Mapping[str, int | None] | None = None  # with their time limits; None: not known

    @property
    def group(self) -> Group:
        """Classify the node. A GPU counts only if a CPU and some memory are free with it."""
        rooms = [room for room in self.vacancies if room.cpus and room.memory_mib != 0]
        if self.is_open and self.gpus_exclusive and any(room.gpus for room in rooms):
            return Group.FREE
        return Group.SHARED if self.is_open and rooms and self.gpus_shared else Group.UNAVAILABLE


class Allocation(NamedTuple):
    """Records what a running job holds on one host. A GPU is any id that is unique there."""

    user: str
    host: str
    cpus: float = 0
    exclusive: Sequence[object] = ()
    shared: Sequence[object] = ()


@dataclass(frozen=True)
class User:
    user: str
    gpus_exclusive: int
    gpus_shared: int
    cpus: int
    cpus_on_gpu_hosts: int | None  # None: the user may not list hosts


@dataclass(frozen=True)
class Quota:
    """Records a limit on the user's jobs, with amounts as the scheduler writes them."""

    name: str
    resource: str
    used: str | None
    limit: str


@dataclass(frozen=True)
class Inventory:
    nodes: list[Node]
    allocations: list[Allocation]
    notes: list[str] = field(default_factory=list)  # what the scheduler did not report
    quotas: list[Quota] = field(default_factory=list)
    sees_hosts: bool = True
    sees_all_jobs: bool = True  # if not, the nodes' free amounts are only upper bounds

    def users(self) -> list[User]:
        """Sum the allocations by user, most GPUs first. A GPU counts once for each user."""
        has_gpus, allocations = (
            {node.name: bool(node.gpus) for node in self.nodes},
            defaultdict(list),
        )
        for allocation in self.allocations:
            if allocation.host in has_gpus or not self.sees_hosts:
                allocations[allocation.user].append(allocation)
        users = []
        for name, own in allocations.items():
            whole = {(allocation.host, gpu) for allocation in own for gpu in allocation.exclusive}
            parts = {
                (allocation.host, gpu) for allocation in own for gpu in allocation.shared
            } - whole
            beside_gpus = _cpus(c for c in own if has_gpus[c.host]) if self.sees_hosts else None
            users.append(User(name, len(whole), len(parts), _cpus(own), beside_gpus))
        return sorted(users, key=lambda u: (-u.gpus_exclusive, -u.gpus_shared, -u.cpus, u.user))


def take(scheduler: str, transport: Transport, scope: Scope) -> Inventory:
    """Call the `read` of a backend's `inventory` module, and keep the hosts that are in scope."""
    if not (module := plugins.optional_module(scheduler, "inventory")):
        raise InputError(
            f'the backend "{scheduler}" cannot list GPUs. '
            f"Those that can are {', '.join(plugins.names_with('inventory'))}."
        )
    try:
        inventory: Inventory = module.read(transport, scope)
    except (ValueError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise PackjobError(
            f"{scheduler} on {transport.name} gave an answer that packjob cannot read: {error}. "
            "Check that no wrapper or setting changes what its commands print."
        ) from None
    return _narrowed(inventory, scope.hosts) if scope.hosts else inventory


def query(transport: Transport, *command: str, unset: Sequence[str] = ()) -> Reply:
    """Run a scheduler's command without the user's variables that would change its output."""
    reply = transport.run(".", ["env", *(f"-u{name}" for name in unset), *command])
    if reply.code == NOT_FOUND:
        raise PackjobError(
            f"there is no {command[0]} on {transport.name}. Run this on the cluster's login node, "
            "or pass --site NAME for a site whose `ssh:` names that."
        )
    return reply


def check_count(count: int) -> int:
    """Refuse a count of hosts or GPUs that is too large to list one by one."""
    if count > MAX_LISTED:
        raise ValueError(f"it reports more than {MAX_LISTED} hosts or GPUs in one place")
    return count


def is_named(name: str, pattern: str) -> bool:
    """Match a host's name against a pattern, with or without its domain."""
    forms = (name, name.partition(".")[0])
    return any(fnmatchcase(form.lower(), pattern.lower()) for form in forms)


def _cpus(allocations: Iterable[Allocation]) -> int:
    return math.ceil(round(sum(allocation.cpus for allocation in allocations), 3))


def _narrowed(inventory: Inventory, words: Sequence[str]) -> Inventory:
    if not inventory.sees_hosts:
        raise InputError("--hosts: you may not list the cluster's nodes. Leave the flag out.")
    kept: set[str] = set()
    for word in words:
        names = {n.name for n in inventory.nodes if word in n.labels or is_named(n.name, word)}
        if not names:
            some = ", ".join(node.name for node in inventory.nodes[:3]) or "none"
            raise InputError(
                f'--hosts: no host matches "{word}". Give a pattern such as "gpu*", a host group, '
                f"a feature or a node's label as KEY=VALUE. Among the hosts: {some}."
            )
        kept |= names
    return replace(inventory, nodes=[node for node in inventory.nodes if node.name in kept])
