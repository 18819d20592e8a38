"""Which Job runs which unit, under names that Kubernetes accepts."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

from packjob.backends.job_template import JobTemplate
from packjob.backends.kubernetes.config import SiteTable

FILE = "jobs.json"  # among the submitted files

Seat = tuple[str, int]  # a Job's name, and a pod's index in it


@dataclass(frozen=True)
class Part:
    """Units that ask for the same. Each role has a Job, in which a unit has some pods in a row."""

    position: int  # of its first unit in the batch
    count: int
    pods: dict[str, int]  # of one unit, by Job

    def seats(self, number: int) -> Iterator[Seat]:
        """The first pod's comes first."""
        for name, count in self.pods.items():
            yield from ((name, number * count + place) for place in range(count))


@dataclass(frozen=True)
class Layout:
    name: str  # the batch's, which its Service and its Secret have
    parts: list[Part]
    gpu_resource: str
    gpu_label: str

    @classmethod
    def of(cls, jobs: Sequence[JobTemplate], table: SiteTable) -> Self:
        first, parts, position = jobs[0], [], 0
        again = first.batch.rpartition("-")[2].strip(".") if first.part else first.attempt - 1
        name = f"{word(first.plan.name, 20)}-{first.run[-6:]}" + (f"-r{again}" if again else "")
        for number, job in enumerate(jobs, 1):
            stem, count = f"{name}-p{number}" if len(jobs) > 1 else name, len(job.names) or 1
            parts.append(Part(position, count, _pods(job, stem)))
            position += count
        return cls(name, parts, table.gpu_resource, table.gpu_label)

    @classmethod
    def parse(cls, text: bytes) -> Self:
        data = json.loads(text)
        return cls(**data | {"parts": [Part(**part) for part in data["parts"]]})

    def seats(self) -> dict[int, list[Seat]]:
        """By a unit's position."""
        return {p.position + n: list(p.seats(n)) for p in self.parts for n in range(p.count)}


def word(text: str, length: int) -> str:
    """It starts with a letter, as a Service's name must."""
    plain = "-".join(re.findall(r"[a-z0-9]+", text.lower()))
    return (plain if plain[:1].isalpha() else f"job-{plain}")[:length].rstrip("-")


def _pods(job: JobTemplate, stem: str) -> dict[str, int]:
    roles = job.unit.roles
    words = [word(role.name, 12) for role in roles]
    if len(set(words)) < len(words):
        words = [f"{each}-{number}" for number, each in enumerate(words)]
    named = {f"{stem}-{each}": role.replicas for each, role in zip(words, roles, strict=True)}
    return named or {stem: job.unit.resources.nodes}
