"""What a pod's arguments tell it: how its Job's indexes are shared out among units."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace


@dataclass(frozen=True)
class IndexMapping:
    pods: int = 1  # that each unit has in this Job
    first: int = 0  # how many of a unit's pods are in the Jobs before it
    position: int = 0  # of the Job's first unit in the batch
    units: str = ""  # in a sweep, the folder of theirs
    # Only where a unit has several pods: the Job with its first one, and `pods` of that.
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
        """As the headless Service names a pod of an Indexed Job."""
        return f"{self.leader}-{unit * self.leaders}.{self.service}"
