"""Assign a batch's units to Jobs, under names that Kubernetes accepts."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

from packjob.backends import dependencies
from packjob.backends.job_template import JobTemplate
from packjob.backends.kubernetes.config import SiteTable

FILE = "jobs.json"  # among the submitted files

PodIndex = tuple[str, int]  # a Job's name, and a pod's index in it


@dataclass(frozen=True)
class Part:
    """Units with equal requests. Each role has a Job, in which a unit has consecutive indexes."""

    position: int  # of its first unit in the batch
    count: int
    pods: dict[str, int]  # the number of pods of one unit, by Job name
    template: int = 0  # the index of its units' template in the batch
    offset: int = 0  # of its first unit among that template's

    def indexes(self, number: int) -> Iterator[PodIndex]:
        """Yield the pods of one unit, the leader first."""
        for name, count in self.pods.items():
            yield from ((name, number * count + offset) for offset in range(count))


@dataclass(frozen=True)
class Layout:
    """The Jobs of a batch. It is stored as FILE."""

    name: str  # of the batch, and of its Service and its Secret
    parts: list[Part]
    gpu_resource: str
    gpu_label: str

    @classmethod
    def of(cls, jobs: Sequence[JobTemplate], table: SiteTable) -> Self:
        first, parts, position = jobs[0], [], 0
        name = f"{dns_label(first.plan.name, 20)}-{first.run[-6:]}{_suffix(first)}"
        for index, job in enumerate(jobs):
            stem, count = f"{name}-p{index + 1}" if len(jobs) > 1 else name, len(job.names) or 1
            if has_job_per_unit(job):
                parts += [
                    Part(position + n, 1, _pods(job, f"{name}-u{position + n}"), index, n)
                    for n in range(count)
                ]
            else:
                parts.append(Part(position, count, _pods(job, stem), index))
            position += count
        return cls(name, parts, table.gpu_resource, table.gpu_label)

    @classmethod
    def parse(cls, text: bytes) -> Self:
        data = json.loads(text)
        return cls(**data | {"parts": [Part(**part) for part in data["parts"]]})

    def indexes(self) -> dict[int, list[PodIndex]]:
        """Return each unit's pods, by the unit's position."""
        return {p.position + n: list(p.indexes(n)) for p in self.parts for n in range(p.count)}


def has_job_per_unit(job: JobTemplate) -> bool:
    """A Job's indexes cannot wait for different things, so such units are Jobs of their own."""
    return any(each.pairs for each in job.after)


def _suffix(job: JobTemplate) -> str:
    if (index := dependencies.index_of(job.batch)) is not None:
        return f"-s{index}"
    retry = job.batch.rpartition("-")[2].strip(".") if job.part else job.attempt - 1
    return f"-r{retry}" if retry else ""


def dns_label(text: str, length: int) -> str:
    """Shorten text to a name that starts with a letter, as a Service's name must."""
    plain = "-".join(re.findall(r"[a-z0-9]+", text.lower()))
    return (plain if plain[:1].isalpha() else f"job-{plain}")[:length].rstrip("-")


def _pods(job: JobTemplate, stem: str) -> dict[str, int]:
    roles = job.unit.roles
    labels = [dns_label(role.name, 12) for role in roles]
    if len(set(labels)) < len(labels):
        labels = [f"{each}-{number}" for number, each in enumerate(labels)]
    named = {f"{stem}-{each}": role.replicas for each, role in zip(labels, roles, strict=True)}
    return named or {stem: job.unit.resources.nodes}
