"""A unit with its lock and its image, ready to be submitted."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from packjob.pins import Environment
from packjob.runs.record import Skipped
from packjob.spec.plan import Plan
from packjob.spec.units import Unit
from packjob.store.cache import Blob
from packjob.store.oci import Image
from packjob.submit.bundle import JobBundle


@dataclass(slots=True)
class Job:
    unit: Unit
    locked: Environment
    image: Image
    attempt: int = 1
    inputs: dict[str, Blob] = field(default_factory=dict)  # the checkpoint at which it starts


@dataclass(frozen=True)
class Built:
    """The jobs of one submission, and what they share. There may be no jobs left to submit."""

    plan: Plan
    bundle: JobBundle
    jobs: list[Job]
    skipped: Sequence[Skipped] = ()
