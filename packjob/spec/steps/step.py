"""What a step has besides the keys of a job."""

from dataclasses import dataclass, field

from packjob.spec import paths

NAME = r"[A-Za-z_][A-Za-z0-9_-]{0,39}"


@dataclass(frozen=True)
class Best:
    """Chooses the unit of a swept step that has the highest or the lowest value of a metric."""

    step: str
    metric: str
    goal: str  # "max" or "min"


@dataclass(frozen=True)
class Step:
    name: str
    code: list[str] | None = None  # patterns; None for the whole snapshot
    inputs: list[str] = field(default_factory=list)  # each as step:NAME/PATH
    after: list[str] = field(default_factory=list)
    best: Best | None = None
    reuse: bool | None = None  # None: unless it reads data that has no hash

    @property
    def paths(self) -> dict[str, list[str]]:
        """Return the outputs that it takes from each earlier step."""
        found: dict[str, list[str]] = {}
        for step, path in filter(None, map(paths.step_input, self.inputs)):
            found.setdefault(step, []).append(path)
        return found

    @property
    def earlier(self) -> list[str]:
        """Return the steps that it waits for."""
        return list(dict.fromkeys([*self.paths, *self.after]))
