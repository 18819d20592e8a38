"""Map the indexes of an Indexed Job to units. A pod gets the mapping as its arguments."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace


@dataclass(frozen=True)
class IndexMapping:
    pods: int = 1  # how many pods each unit has in this Job
    first: int = 0  # how many of a unit's pods are in the Jobs before it
    position: int = 0  # of the Job's first unit in the batch
    offset: int = 0  # of that unit among those of its task.json
    units: str = ""  # in a sweep, the folder that holds the units' folders
    # If a unit has several pods: the Job that holds its first pod, and that Job's `pods`.
    leader: str = ""
    leaders: int = 1
    service: str = ""

    @classmethod
    def parse(cls, arguments: list[str]) -> IndexMapping:
        given = dict(word[2:].split("=", 1) for word in arguments)
        return cls(**{name: type(getattr(cls, name))(text) for name, text in given.items()})

    def arguments(self) -> list[str]:
        own = vars(self)
        return [f"--{f.name}={own[f.name]}" for f in fields(self) if own[f.name] != f.default]

    def led_by(self, job: str, pods: int, service: str) -> IndexMapping:
        return replace(self, leader=job, leaders=pods, service=service)

    def leader_of(self, unit: int) -> str:
        """Return the DNS name of a unit's first pod, as the headless Service gives it."""
        return f"{self.leader}-{unit * self.leaders}.{self.service}"
