"""Decide the day whose packages a lock gets, and what it adds to the dependency file."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

from packjob.build.lock.environment_spec import EnvironmentSpec
from packjob.build.lock.history import History
from packjob.pins import Environment
from packjob.spec.tables.environments import TODAY

KEY = "environment.as_of"


@dataclass(frozen=True)
class Choices:
    as_of: date | None = None  # None: today's packages
    reason: str = ""  # for the day
    added: Sequence[str] = ()  # requirements; one replaces a long-standing line of its name


def of(spec: EnvironmentSpec, earlier: Environment | None, upgrade: bool) -> Choices:
    added = earlier.added if earlier else []
    if spec.keys.as_of:
        day = None if spec.keys.as_of == TODAY else date.fromisoformat(spec.keys.as_of)
        return Choices(day, f"as {KEY} says", added)
    if earlier or upgrade:
        day = date.fromisoformat(earlier.as_of) if earlier and earlier.as_of else None
        return Choices(day, "as the lock did before", added)
    imports = spec.imports
    return Choices(History(spec).day(imports.scripts), "when the project was last worked on")


def can_keep(spec: EnvironmentSpec, earlier: Environment) -> bool:
    """Return whether a lock's pins are of the day that the project asks for."""
    return earlier.inputs.get(KEY) == spec.inputs.get(KEY)
