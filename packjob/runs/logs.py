"""What a run's units print, each byte handed out once."""

from collections.abc import Iterator

from packjob.agent.protocol import RESULTS, task_folder
from packjob.errors import InputError, suggestion
from packjob.runs.run import Run
from packjob.runs.unit import RunUnit
from packjob.transport.base import READ_LIMIT


class Logs:
    def __init__(self, run: Run, task: str | None = None) -> None:
        """`task` names a replica or a rank, whose own logs are read in place of the unit's."""
        self._run, self._task = run, task
        self._sizes: dict[tuple[str, int, str], int] = {}

    def new(self, unit: RunUnit, log: str) -> Iterator[bytes]:
        """What a log has gained since the last call."""
        host, there = self._run.locate(unit)
        for names in self._names(unit, log):
            key = (unit.name, unit.attempt.number, names[0])
            for name in names:
                while data := host.read(there, unit.prefix + name, self._sizes.get(key, 0)):
                    self._sizes[key] = self._sizes.get(key, 0) + len(data)
                    yield data
                    if len(data) < READ_LIMIT:
                        break

    def _names(self, unit: RunUnit, log: str) -> list[list[str]]:
        """For each file, the places that it may be in."""
        if self._task is None:
            return [[log]]
        planned = unit.planned
        ranks = [task_folder("task", n) for n in range(planned.tasks) if planned.tasks > 1]
        if self._task not in (known := planned.replicas or ranks):
            remedy = (
                suggestion(self._task, known) if known else "It has one task: leave --task out."
            )
            raise InputError(f'--task: {unit.name} has no task "{self._task}". {remedy}')
        if (
            not self._run.backend.capabilities.shares_folder
        ):  # where each replica's job has its own logs
            return [[log if self._task == known[0] else f"{self._task}/{log}"]]
        repeats = [f"repeat-{n}/" for n in range(planned.repeat)] if planned.repeat > 1 else [""]
        paths = [f"{repeat}{self._task}/{log}" for repeat in repeats]
        return [[path, f"scratch/{RESULTS}/{path}"] for path in paths]
