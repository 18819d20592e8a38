"""The files that travel with a job: the agent, the code, the inputs and the task."""

import io
import zipfile
from dataclasses import dataclass, replace
from importlib import resources
from pathlib import Path
from typing import Self

from packjob import atomic, git
from packjob.errors import InputError
from packjob.node.protocol import AGENT, Task
from packjob.runs.receipt import Receipt
from packjob.schedulers.scheduler import SUBMITTED, Job
from packjob.spec import paths
from packjob.spec.plan import Plan
from packjob.spec.project import Project
from packjob.store import snapshot
from packjob.store.cache import Blob, Cache

CODE = "code.tar.gz"

_THREAD_POOLS = (
    *("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NUMEXPR_NUM_THREADS"),
    *("NUMBA_NUM_THREADS", "RAYON_NUM_THREADS", "POLARS_MAX_THREADS", "TF_NUM_INTRAOP_THREADS"),
    *("LOKY_MAX_CPU_COUNT", "PYTHON_CPU_COUNT"),
)


@dataclass(frozen=True)
class Cargo:
    agent: Blob
    code: Blob
    inputs: dict[str, Blob]  # by the path that the project gave
    git_commit: str | None

    @classmethod
    def pack(cls, project: Project, plan: Plan, cache: Cache) -> Self:
        place = project.document.place("inputs")
        own = [path for path in plan.inputs if not (paths.is_url(path) or paths.loan(path))]
        return cls(
            agent=cache.add([agent_archive()]),
            # What a run on the user's own machine saved is no part of the code.
            code=snapshot.code(cache, project.folder, [*plan.inputs, *project.file.checkpoint]),
            inputs={path: snapshot.data(cache, project.folder, path, place) for path in own},
            git_commit=git.commit(project.folder),
        )

    @classmethod
    def of_run(cls, run: Path, receipt: Receipt, cache: Cache) -> Self:
        """That of its last attempt, with today's agent."""
        if (code := cache.add([(run / SUBMITTED / CODE).read_bytes()])).sha256 != receipt.snapshot:
            raise InputError(
                f"{run / SUBMITTED / CODE}: it is not the snapshot that was submitted. "
                "Restore it, or submit anew."
            )
        inputs = receipt.units[0].attempts[-1].inputs
        return cls(cache.add([agent_archive()]), code, inputs, receipt.git_commit)

    def adding(self, inputs: dict[str, Blob]) -> Self:
        """Each takes the place of any input that stands where it will."""
        places = set(map(paths.place, inputs))
        kept = {path: b for path, b in self.inputs.items() if paths.place(path) not in places}
        return replace(self, inputs=kept | inputs)

    @property
    def archives(self) -> dict[str, Blob]:
        numbered = enumerate(self.inputs.values(), 1)
        return {CODE: self.code} | {f"input-{number}.tar": blob for number, blob in numbered}

    @property
    def blobs(self) -> dict[str, Blob]:
        return {AGENT: self.agent} | self.archives

    def task(self, job: Job) -> Task:
        plan, unit = job.plan, job.unit
        identity = {
            "PACKJOB_RUN": job.run,
            "PACKJOB_UNIT": unit.name,
            "PACKJOB_GIT_COMMIT": self.git_commit or "",
        }
        return Task(
            unit=unit.name,
            attempt=job.attempt,
            command=unit.command,
            env=dict.fromkeys(_THREAD_POOLS, str(unit.resources.cpus)) | identity | unit.env,
            archives=list(self.archives),
            outputs=plan.outputs,
            mounts=[mount.target for mount in plan.mounts],
            memory_mib=unit.resources.memory_mib,
            time_s=unit.resources.time_s,
            grace_s=plan.grace_s,
            gpu_fit=unit.gpu_fit,
            repeats=unit.repeat,
            nodes=unit.resources.nodes,
            tasks=unit.resources.tasks,
            checkpoint=plan.checkpoint,
            retries=plan.retries,
            has_secrets=bool(plan.secrets),
            delivered=list(map(paths.place, plan.urls)),
        )

    def stow(self, cache: Cache, folder: Path) -> None:
        """The run keeps its code. Inputs may be large, so it only points at the cache's."""
        for name, blob in self.blobs.items():
            if name in (AGENT, CODE):
                with atomic.writing(folder / name) as file:
                    file.writelines(cache.read(blob))
            else:
                atomic.link(folder / name, str(cache.path(blob.sha256)))


def agent_archive() -> bytes:
    """The node package as a program that Python runs from a zip file."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(zipfile.ZipInfo("__main__.py"), "from node.agent import main\nmain()\n")
        for module in sorted(resources.files("packjob.node").iterdir(), key=lambda m: m.name):
            if module.name.endswith(".py"):
                archive.writestr(zipfile.ZipInfo(f"node/{module.name}"), module.read_bytes())
    return buffer.getvalue()
