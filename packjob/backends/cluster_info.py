"""What a scheduler tells of its cluster."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from packjob.backends.machines import Machine
from packjob.errors import PackjobError
from packjob.transport.base import Transport

# LSF's commands wait for ever for a master that is down.
PATIENCE_S = 120
_TIMED_OUT = 124


@dataclass(frozen=True)
class Setting:
    """A key of the site's file, and why it is there."""

    key: str  # with a dot if it stands in a table
    value: object
    reason: str
    is_offer: bool = False  # whether it is commented out, for the user to decide


@dataclass(frozen=True)
class Queue:
    name: str
    is_default: bool
    time_s: int | None
    has_gpus: bool = False


@dataclass(frozen=True)
class Tenancy:
    """A user's place in a Kubernetes cluster."""

    context: str
    namespace: str
    claim: str | None


@dataclass(frozen=True)
class Cluster:
    version: str | None
    machines: list[Machine] | None  # None: the user may not list them
    queues: list[Queue] = field(default_factory=list)
    limits: dict[str, int] = field(default_factory=dict)
    # These two are known only where machines advertise them.
    runtimes: dict[str, int] = field(default_factory=dict)  # how many machines have each
    processor: str | None = None
    settings: list[Setting] = field(default_factory=list)
    tenancy: Tenancy | None = None
    warnings: list[str] = field(default_factory=list)  # what is in the way of jobs, with remedies


@dataclass(frozen=True)
class Asker:
    """Puts questions to a scheduler."""

    host: Transport

    def must(self, command: Sequence[str]) -> str:
        reply = self.host.run(".", ["timeout", str(PATIENCE_S), *command])
        if reply.code:
            cause = f"no answer in {PATIENCE_S} s" if reply.code == _TIMED_OUT else reply.cause
            raise PackjobError(f"{command[0]} on {self.host.name} failed: {cause.rstrip('.')}.")
        return reply.stdout

    def may(self, command: Sequence[str]) -> str:
        """For what a site is free to keep from its users."""
        reply = self.host.run(".", ["timeout", str(PATIENCE_S), *command])
        return "" if reply.code else reply.stdout
