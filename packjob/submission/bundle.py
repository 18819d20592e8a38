"""The files that are sent with a job: the agent, the code and the inputs."""

import os
import tarfile
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Self

from packjob.agent.checkout import Checkout
from packjob.agent.protocol import AGENT, CODE
from packjob.agent.task import Archive
from packjob.build.lock import libraries
from packjob.build.lock.inputs import files, pinning
from packjob.errors import InputError
from packjob.pins import Environment
from packjob.runs import snapshots
from packjob.runs.record import Code, RunRecord
from packjob.runtimes.agent_zip import agent_archive
from packjob.spec import paths
from packjob.spec.plan import Plan
from packjob.spec.project import Project
from packjob.spec.step_graph import Link
from packjob.spec.tables.environments import Variant
from packjob.store import input_archives, snapshot
from packjob.store.cache import Blob, Cache
from packjob.submission import checkouts

# These only keep an empty folder in git.
_PLACEHOLDERS = (".gitkeep", ".gitignore", ".keep")


@dataclass(frozen=True)
class JobBundle:
    agent: Blob
    code: Blob
    inputs: dict[str, Blob]  # by the path that the project gave
    git_commit: str | None
    checkpoints: frozenset[str] = field(default=frozenset(), kw_only=True)  # among the inputs
    git_dirty: bool | None = None
    checkout: Checkout | None = None

    @classmethod
    def pack(cls, project: Project, cache: Cache) -> Self:
        """Pack the code. `with_inputs` adds what `pack_inputs` returns."""
        taken = snapshot.take(cache, project.folder, _not_code(project))
        return cls(
            agent=cache.add([agent_archive()]),
            code=taken.code,
            inputs={},
            git_commit=taken.changes.commit if taken.changes else None,
            git_dirty=taken.is_dirty,
            checkout=checkouts.describe(project.folder.resolve(), taken.changes),
        )

    @classmethod
    def of_code(cls, run: Path, record: RunRecord, code: Code, cache: Cache) -> Self:
        path = snapshots.path(run, code.snapshot)
        if (blob := cache.add([path.read_bytes()])).sha256 != code.snapshot:
            raise InputError(
                f"{path}: it is not the snapshot that was submitted. "
                "Restore it, or submit a new run."
            )
        agent = cache.add([agent_archive()])
        return cls(agent, blob, record.inputs, code.git_commit, code.git_dirty, code.checkout)

    @classmethod
    def of_record(cls, record: RunRecord, code: Blob, cache: Cache) -> Self:
        """Return the bundle as it was submitted, but with the current agent."""
        agent = cache.add([agent_archive()])
        return cls(agent, code, record.inputs, record.git_commit, record.git_dirty, record.checkout)

    def as_code(self, environments: dict[str, Variant], cache: Cache) -> Code:
        """Describe the code for run.json. Its hash is cached, since that reads every file."""
        snapshot = self.code.sha256
        if (known := cache.get_json("code", snapshot)) is None:
            cache.put_json("code", snapshot, known := snapshots.code_hash(cache.path(snapshot)))
        return Code(snapshot, self.git_commit, self.git_dirty, self.checkout, environments, known)

    def with_libraries(self, project: Project, locks: list[Environment], cache: Cache) -> Self:
        """Add the editable libraries outside the project, which only its locks list."""
        own = snapshot.Snapshot(self.code, self.git_dirty)
        whole = libraries.add(own, project.folder, _not_code(project), locks, cache)
        return replace(self, code=whole.code, git_dirty=whole.is_dirty)

    def names(self, cache: Cache) -> list[str]:
        """List the files of the code."""
        with tarfile.open(cache.path(self.code.sha256)) as tar:
            return [each.name for each in tar if not each.isdir()]

    def check_collisions(self, plan: Plan, links: Sequence[Link], cache: Cache) -> None:
        """Refuse an input from elsewhere that would be put where the project has files."""
        places = {paths.place(path): path for path in (*self.inputs, *plan.urls)}
        foreign = {place: path for place, path in places.items() if place != path}
        foreign |= {it: f"the output of {link.step}" for link in links for it in link.destinations}
        foreign.pop(".", None)  # the agent compares those files one by one
        names = map(PurePosixPath, self.names(cache) if foreign else ())
        for name in (name for name in names if name.name not in _PLACEHOLDERS):
            for place in filter(foreign.__contains__, map(str, [name, *name.parents])):
                other = ", or leave it out of the step's `code`" if plan.step else ""
                raise InputError(
                    f"inputs: {foreign[place]} would be at {place} in the working folder, where "
                    f"the project has {name}. To use the input, list /{place} in "
                    f".packjobignore{other}. To have both, give one another name."
                )

    def with_inputs(self, inputs: dict[str, Blob]) -> Self:
        return replace(self, inputs=merge_inputs(self.inputs, inputs))

    def with_checkpoints(self, checkpoints: dict[str, Blob]) -> Self:
        return replace(self.with_inputs(checkpoints), checkpoints=frozenset(checkpoints))

    @property
    def archives(self) -> list[Archive]:
        """The archives that the agent unpacks into the working folder, in order."""
        found = [Archive(CODE, self.code.sha256, "the snapshot")]
        for path, (file, blob) in zip(self.inputs, self.input_archives.items(), strict=True):
            replaces = paths.place(path) if path in self.checkpoints else None
            found.append(Archive(file, blob.sha256, f"the input {path}", replaces))
        return found

    @property
    def input_archives(self) -> dict[str, Blob]:
        return {f"input-{number}.tar": blob for number, blob in enumerate(self.inputs.values(), 1)}

    @property
    def blobs(self) -> dict[str, Blob]:
        return {AGENT: self.agent, CODE: self.code} | self.input_archives


def pack_inputs(project: Project, plan: Plan, cache: Cache) -> dict[str, Blob]:
    """Return the archives of a job's own and pinned inputs."""
    place = project.document.place("inputs")
    own = [path for path in plan.inputs if not (paths.is_url(path) or paths.run_input(path))]
    inputs = {
        path: input_archives.pack(
            cache, project.folder, path, place, paths.is_checkpoint(path, plan.checkpoint)
        )
        for path in own
    }
    for pinned in pinning.ensure(project.folder, plan.pinned, cache):
        inputs[files.exact_name(pinned)] = files.archive(pinned, cache)
    return inputs


def _not_code(project: Project) -> list[str]:
    """List the project's paths that stay out of the snapshot: inputs and local checkpoints."""

    def is_here(path: str) -> bool:
        source, there = os.path.expanduser(path), paths.place(path)  # noqa: PTH111 (pathlib's raises)
        return os.path.realpath(project.folder / source) == os.path.realpath(project.folder / there)

    checkpoints = (path for job in project.jobs for path in job.file.checkpoint)
    return [*filter(is_here, project.inputs), *checkpoints, *project.left_out]


def merge_inputs(inputs: dict[str, Blob], later: dict[str, Blob]) -> dict[str, Blob]:
    """Add inputs. Each replaces an earlier one that has the same path in the working folder."""
    places = set(map(paths.place, later))
    return {path: blob for path, blob in inputs.items() if paths.place(path) not in places} | later
