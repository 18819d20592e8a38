"""What a cluster has free at this moment and who holds the rest, and the table of its readers."""

import importlib
import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from fnmatch import fnmatchcase
from typing import NamedTuple

from packjob.backends.machines import Gpu, Machine
from packjob.errors import InputError, PackjobError, suggestion
from packjob.spec.site import SiteFile
from packjob.transport.base import NOT_FOUND, Reply, Transport

# Each module has `read(host, scope)`, whose calls are few whatever the cluster's size.
READERS = {
    "htcondor": "packjob.backends.htcondor.inventory",
    "kubernetes": "packjob.backends.kubernetes.inventory",
    "lsf": "packjob.backends.lsf.inventory",
    "slurm": "packjob.backends.slurm.inventory",
}
DEFAULT_QUEUE = ""
UNNAMED = "GPU"  # the model, if the scheduler tells none
MOST_SPELT_OUT = 100_000


class Group(StrEnum):
    FREE = "free"
    SHARED = "shared"
    UNKNOWN = "unknown"  # it may be free, as far as the user can see
    UNAVAILABLE = "unavailable"


@dataclass(frozen=True)
class Scope:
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
    # A job lies within one of these. Only HTCondor cuts a host into several.
    slots: Sequence[Machine]
    vacancies: Sequence[Machine]  # what is left of them
    labels: Collection[str] = ()  # host groups and features
    queues: Mapping[str, int | None] | None = None  # with their time limits; None: not known

    @property
    def group(self) -> Group:
        """A GPU is of no use without a CPU and some memory beside it."""
        rooms = [room for room in self.vacancies if room.cpus and room.memory_mib != 0]
        if self.is_open and self.gpus_exclusive and any(room.gpus for room in rooms):
            return Group.FREE
        return Group.SHARED if self.is_open and rooms and self.gpus_shared else Group.UNAVAILABLE


class Claim(NamedTuple):
    """What a running job holds on one host. GPUs go by names that the host has for them."""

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
    cpus_on_gpu_hosts: int | None  # None: the hosts are out of sight


@dataclass(frozen=True)
class Quota:
    """A limit on the user's namespace, with amounts as Kubernetes writes them."""

    name: str
    resource: str
    used: str | None
    limit: str


@dataclass(frozen=True)
class Inventory:
    nodes: list[Node]
    claims: list[Claim]
    notes: list[str] = field(default_factory=list)  # what the scheduler did not tell
    quotas: list[Quota] = field(default_factory=list)
    sees_hosts: bool = True
    sees_all_jobs: bool = True  # if not, what the nodes have left is only the most that it can be

    def users(self) -> list[User]:
        """Those with most GPUs first. A GPU counts once for each user who runs on it."""
        has_gpus, claims = {node.name: bool(node.gpus) for node in self.nodes}, defaultdict(list)
        for claim in self.claims:
            if claim.host in has_gpus or not self.sees_hosts:
                claims[claim.user].append(claim)
        users = []
        for name, own in claims.items():
            whole = {(claim.host, gpu) for claim in own for gpu in claim.exclusive}
            parts = {(claim.host, gpu) for claim in own for gpu in claim.shared} - whole
            beside_gpus = _cpus(c for c in own if has_gpus[c.host]) if self.sees_hosts else None
            users.append(User(name, len(whole), len(parts), _cpus(own), beside_gpus))
        return sorted(users, key=lambda u: (-u.gpus_exclusive, -u.gpus_shared, -u.cpus, u.user))


def take(kind: str, host: Transport, scope: Scope) -> Inventory:
    if kind not in READERS:
        raise InputError(f'there is no cluster scheduler "{kind}". {suggestion(kind, READERS)}')
    read: Callable[[Transport, Scope], Inventory] = importlib.import_module(READERS[kind]).read
    try:
        census = read(host, scope)
    except (ValueError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise PackjobError(
            f"{kind} on {host.name} gave an answer that packjob cannot read: {error}. "
            "Check that no wrapper or setting changes what its commands print."
        ) from None
    return _narrowed(census, scope.hosts) if scope.hosts else census


def ask(host: Transport, *command: str, unset: Sequence[str] = ()) -> Reply:
    """`unset` are the user's variables that would change the answer."""
    reply = host.run(".", ["env", *(f"-u{name}" for name in unset), *command])
    if reply.code == NOT_FOUND:
        raise PackjobError(
            f"there is no {command[0]} on {host.name}. Run this on the cluster's login node, "
            "or pass --site NAME for a site whose `ssh:` names that."
        )
    return reply


def plausible(count: int) -> int:
    """Of hosts or GPUs that are about to be listed one by one."""
    if count > MOST_SPELT_OUT:
        raise ValueError(f"it tells of more than {MOST_SPELT_OUT} hosts or GPUs in one place")
    return count


def is_named(name: str, pattern: str) -> bool:
    """With or without its domain."""
    forms = (name, name.partition(".")[0])
    return any(fnmatchcase(form.lower(), pattern.lower()) for form in forms)


def _cpus(claims: Iterable[Claim]) -> int:
    return math.ceil(round(sum(claim.cpus for claim in claims), 3))


def _narrowed(census: Inventory, words: Sequence[str]) -> Inventory:
    if not census.sees_hosts:
        raise InputError("--hosts: you may not list the cluster's nodes. Leave the flag out.")
    kept: set[str] = set()
    for word in words:
        names = {n.name for n in census.nodes if word in n.labels or is_named(n.name, word)}
        if not names:
            some = ", ".join(node.name for node in census.nodes[:3]) or "none"
            raise InputError(
                f'--hosts: no host matches "{word}". Give a pattern such as "gpu*", an LSF host '
                f"group, a Slurm feature or a node's label as KEY=VALUE. Among the hosts: {some}."
            )
        kept |= names
    return replace(census, nodes=[node for node in census.nodes if node.name in kept])
