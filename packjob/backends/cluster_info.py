"""The interface of a backend's `discovery` module, from which `site add` writes a site file."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from packjob.backends.machines import Machine
from packjob.errors import PackjobError
from packjob.spec.site import SiteFile
from packjob.transport.base import Transport

# Some schedulers' commands wait forever for a server that is down.
TIMEOUT_S = 120
_TIMED_OUT = 124  # the exit code of timeout(1)


@dataclass(frozen=True)
class Setting:
    """A key for the site file, with the reason that is written above it as a comment."""

    key: str  # TABLE.KEY for a key in a table
    value: object
    reason: str
    is_suggestion: bool = False  # if so, it is written commented out, for the user to decide


@dataclass(frozen=True)
class Queue:
    name: str
    is_default: bool
    time_s: int | None
    has_gpus: bool = False


@dataclass(frozen=True)
class Cluster:
    """Holds what a scheduler reports about its cluster."""

    version: str | None
    machines: list[Machine] | None  # None: the user may not list them
    queues: list[Queue] = field(default_factory=list)
    limits: dict[str, int] = field(default_factory=dict)
    # These three are known only where machines advertise them.
    runtimes: dict[str, int] = field(default_factory=dict)  # how many machines have each
    processor: str | None = None
    describes_gpus: bool = False  # if so, the site needs no `gpu_types`
    settings: list[Setting] = field(default_factory=list)
    flag_values: dict[str, str | None] = field(default_factory=dict)  # chosen for its own flags
    warnings: list[str] = field(default_factory=list)  # problems for jobs, each with its fix


@dataclass(frozen=True)
class Discovery:
    """A backend's `discovery` module exports one of these as DISCOVERY."""

    # Takes the transport and the keys that flags have set. It must change nothing on the site.
    discover: Callable[[Transport, SiteFile], Cluster]
    has_login_node: bool = True
    has_scheduler: bool = True  # if not, there are no accounts, queues or other nodes
    # The keys of its site table that `site add` takes as flags, each with its metavar and help.
    flags: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    # Refuses flags that cannot work, before the site is contacted.
    check_flags: Callable[[SiteFile], None] = lambda _: None
    # Returns the HOST column of `site list`, without contacting the site.
    location: Callable[[SiteFile], str] = lambda site: site.ssh or "this machine"
    # Replaces the advice of `site check` for some causes. docs/contributors/backends.md lists them.
    remedies: Mapping[str, str] = field(default_factory=dict)


def output_of(transport: Transport, command: Sequence[str]) -> str:
    """Run a scheduler's command with a time limit, and raise an error if it fails."""
    reply = transport.run(".", ["timeout", str(TIMEOUT_S), *command])
    if reply.code:
        cause = f"no answer in {TIMEOUT_S} s" if reply.code == _TIMED_OUT else reply.cause
        raise PackjobError(f"{command[0]} on {transport.name} failed: {cause.rstrip('.')}.")
    return reply.stdout


def output_if_allowed(transport: Transport, command: Sequence[str]) -> str:
    """Run a command that a site may deny to its users, and return "" if it fails."""
    reply = transport.run(".", ["timeout", str(TIMEOUT_S), *command])
    return "" if reply.code else reply.stdout
