"""Describe the resources that a cluster's machines can give a job."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Gpu:
    name: str
    memory_mib: int | None = None  # None: the scheduler does not report it
    capability: float | None = None
    cuda: int | None = None  # the newest major version that its driver runs


@dataclass(frozen=True)
class Machine:
    """Holds the most that one machine could give a job, however much of it is in use."""

    name: str
    cpus: int
    memory_mib: int | None
    disk_mib: int | None
    gpus: list[Gpu]
    time_s: int | None = None


@dataclass(frozen=True)
class Survey:
    """Lists where a waiting job might run, for `packjob why`."""

    machines: list[Machine]
    unmet: list[str] = field(default_factory=list)  # other conditions, in the scheduler's terms
    holdup: str | None = None  # what else the scheduler says keeps the job from starting
    memory_remedy: str | None = None  # how to ask for no memory, if the machines declare none
    queues: list[str] = field(default_factory=list)  # all of the cluster's, if they are known
