"""Assign a batch's units to Jobs, under names that Kubernetes accepts."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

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
        retry = first.batch.rpartition("-")[2].strip(".") if first.part else first.attempt - 1
        name = f"{dns_label(first.plan.name, 20)}-{first.run[-6:]}" + (
            f"-r{retry}" if retry else ""
        )
        for number, job in enumerate(jobs, 1):
            stem, count = f"{name}-p{number}" if len(jobs) > 1 else name, len(job.names) or 1
            parts.append(Part(position, count, _pods(job, stem)))
            position += count
        return cls(name, parts, table.gpu_resource, table.gpu_label)

    @classmethod
    def parse(cls, text: bytes) -> Self:
        data = json.loads(text)
        return cls(**data | {"parts": [Part(**part) for part in data["parts"]]})

    def indexes(self) -> dict[int, list[PodIndex]]:
        """Return each unit's pods, by the unit's position."""
        return {p.position + n: list(p.indexes(n)) for p in self.parts for n in range(p.count)}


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
