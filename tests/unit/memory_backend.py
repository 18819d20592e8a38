"""A backend whose queue is a dict, on a site that is a folder. The test plays the job's part."""

from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from packjob import records
from packjob.agent.records import Exit
from packjob.backends.base import Backend
from packjob.backends.job_status import JobStatus, State
from packjob.transport import process
from packjob.transport.remote import RemoteTransport


@dataclass
class Job:
    folder: Path  # the unit's, on the site
    submitted: Path
    name: str
    attempt: int
    memory_mib: int
    state: State = State.QUEUED

    def write(self, files):
        for name, text in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(text)

    def end(self, code=0, files=()):
        """With no exit code, it vanishes without a record."""
        self.write(dict(files))
        if code is not None:
            record = Exit(self.name, self.attempt, code, None, "node", 1.0, 2.0)
            self.write({"exit.json": records.dumps({"version": Exit.VERSION, **vars(record)})})
        self.state = State.LOST  # as a backend reports any job that has ended


@dataclass
class Cluster:
    batches: dict = field(default_factory=dict)  # lists of jobs, by their folder on the site
    jobs: list = field(default_factory=list)  # in the order of submission
    faults: dict = field(default_factory=dict)  # by step, the error that it raises once
    calls: Counter = field(default_factory=Counter)

    def step(self, name):
        self.calls[name] += 1
        if name in self.faults:
            raise self.faults.pop(name)


@dataclass(frozen=True)
class Login:
    store: str

    @property
    def location(self):
        return self.store


class Connection:
    destination = "memory"

    @contextmanager
    def session(self, command):
        Memory.cluster.step("connect")
        with process.spawn(command) as session:
            yield session


class FolderTransport(RemoteTransport):
    def __init__(self, login):
        self.login = login
        super().__init__(Connection(), login.store)

    def upload(self, *arguments):
        Memory.cluster.step("upload")
        return super().upload(*arguments)


class Memory(Backend):
    cluster: Cluster

    @classmethod
    def connect(cls, site):
        return FolderTransport(Login(site.store))

    @classmethod
    def reconnect(cls, login):
        return FolderTransport(Login(**login))

    def validate(self, plan, site, runtime):
        self.cluster.step("validate")
        return "isolate"

    def render(self, jobs, site):
        self.cluster.step("render")
        return {"job.txt": "".join(f"gpus={job.unit.resources.gpus}\n" for job in jobs)}

    def preflight(self, jobs, site):
        self.cluster.step("preflight")

    def submit(self, jobs, folder, site):
        self.cluster.step("submit")
        batch = [
            Job(
                Path(folder, job.units_folder, name).resolve() if job.names else Path(folder),
                Path(folder, job.submitted),
                name,
                job.attempt,
                job.unit.resources.memory_mib,
            )
            for job in jobs
            for name in job.names or [job.unit.name]
        ]
        self.cluster.batches[folder] = batch
        self.cluster.jobs += batch
        self.cluster.step("reply")
        return str(len(self.cluster.jobs))

    def status(self, folder, handles):
        self.cluster.step("status")
        if not (batch := self.cluster.batches.get(folder)):
            return None
        return [JobStatus(batch[handle.position].state) for handle in handles]

    def cancel(self, folder, handles, are_all):
        self.cluster.step("cancel")
        for handle in handles:
            self.cluster.batches[folder][handle.position].state = State.CANCELLED
