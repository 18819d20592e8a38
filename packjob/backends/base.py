"""The interface that every backend implements. docs/contributors/backends.md explains it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar

from packjob import records
from packjob.backends.job_status import JobHandle, JobStatus
from packjob.backends.job_template import JobTemplate
from packjob.backends.machines import Survey
from packjob.errors import InputError, PackjobError
from packjob.spec.plan import Plan
from packjob.spec.resources import Resources
from packjob.spec.site import Site, SiteFile
from packjob.transport.base import ExecCommand, Login, Transport
from packjob.transport.local import LocalTransport
from packjob.transport.ssh import SshLogin, SshTransport


class RefusedError(PackjobError):
    """The scheduler certainly did not take the job."""


@dataclass(frozen=True)
class Capabilities:
    has_nodes: bool = True  # jobs run on other machines, to which the image must be sent
    shares_folder: bool = True  # jobs work in the run's folder on the site
    takes_sif: bool = False  # with Apptainer, a node gets a SIF instead of layers
    has_exclusive: bool = False  # a job that is `exclusive` has its nodes to itself
    # The scheduler makes the mounts and keeps the secrets, and needs the agent in the image.
    manages_containers: bool = False
    orders_steps: bool = False  # a batch can wait for the jobs of another


@dataclass(frozen=True)
class ForegroundJob:
    """Batches that have been claimed for this process."""

    job_id: str
    # Takes `echo` and `log`, and runs the batches. Returns the last's folder, which may have moved.
    run: Callable[[bool, bool], str]


class Backend(ABC):
    """Talks to one scheduler. Each `folder` is that of a batch, as the transport knows it."""

    capabilities: ClassVar[Capabilities] = Capabilities()
    # If this command is on PATH, the scheduler is taken to be there. Low orders are tried first.
    submit_command: ClassVar[str | None] = None
    detection_order: ClassVar[int] = 0

    def __init__(self, transport: Transport) -> None:
        self.transport = transport

    @classmethod
    def over_ssh(cls) -> "type[Backend]":
        """Return the class that serves a site with `ssh`."""
        return cls

    @classmethod
    def connect(cls, site: SiteFile) -> Transport:
        """Return the way to reach a site, without contacting it yet."""
        if site.ssh:
            return cls._ssh(SshLogin.of(site))
        return LocalTransport(site.store if cls.capabilities.has_nodes else None)

    @classmethod
    def reconnect(cls, login: Mapping[str, object] | None) -> Transport:
        """Return the way to reach a run, from the transport's login that run.json has kept."""
        if login is None:
            return LocalTransport()
        return cls._ssh(records.parse(login, SshLogin, "run.json: login"))

    @classmethod
    def _ssh(cls, login: SshLogin) -> Transport:
        return SshTransport(login, [cls.submit_command] if cls.submit_command else [])

    @abstractmethod
    def validate(self, plan: Plan, site: Site, runtime: str | None) -> str:
        """Refuse what cannot work, before anything is built. Return the runtime to use."""

    @abstractmethod
    def render(self, jobs: Sequence[JobTemplate], site: Site) -> dict[str, str]:
        """Return the scheduler's submitted files by name, the main one first. Contact nothing."""

    @abstractmethod
    def submit(self, jobs: Sequence[JobTemplate], folder: str, site: Site) -> str:
        """Submit a rendered batch at most once, and return the scheduler's id for it."""

    @abstractmethod
    def status(self, folder: str, handles: Sequence[JobHandle]) -> list[JobStatus] | None:
        """Report on jobs in a fixed number of calls. Return None if the batch never arrived."""

    @abstractmethod
    def cancel(self, folder: str, handles: Sequence[JobHandle], are_all: bool) -> None:
        """Cancel jobs. `are_all` is true if they are all that is left of the batch."""

    def submit_steps(
        self, batches: Mapping[str, Sequence[JobTemplate]], site: Site
    ) -> Iterator[str]:
        """Submit the batches of a pipeline's steps, by folder, and yield each one's id."""
        for folder, jobs in batches.items():
            yield self.submit(jobs, folder, site)

    def cancel_steps(self, folders: Sequence[str]) -> None:  # noqa: B027 (optional)
        """Stop what `submit_steps` has started besides the jobs, once those are all cancelled."""

    def preflight(self, jobs: Sequence[JobTemplate], site: Site) -> None:  # noqa: B027 (optional)
        """Ask the cluster whether it would refuse the batch, before anything is sent."""

    def check_retry(self, run: str, earlier: Login, site: Site) -> None:  # noqa: B027 (optional)
        """Refuse a retry if the site no longer leads to where the run is."""

    def survey(self, folder: str, handle: JobHandle, resources: Resources) -> Survey:
        """List the machines on which a waiting job might run, for `packjob why`."""
        return Survey([])

    def exec_command(self, folder: str, handle: JobHandle) -> ExecCommand:
        """Return the command that reaches a running job, for `attach`, `shell` and `fetch`."""
        raise InputError("this scheduler cannot reach a running job. Wait until the job has ended.")

    def claim_foreground(self, *batches: str) -> ForegroundJob:
        """Take rendered batches, by their folders, to run in this process, in place of `submit`."""
        raise InputError("this scheduler cannot run a job on your terminal. Use `packjob submit`.")

    def job_access(self, plan: Plan) -> list[str]:
        """List what any job can reach here, besides the network, its mounts and its variables."""
        return ["your proxy settings"]
