"""Read the logs of a run's units as they grow."""

from collections.abc import Iterator

from packjob.runs.layout import RunLayout
from packjob.runs.run import Run
from packjob.runs.unit import RunUnit
from packjob.transport.base import READ_LIMIT


class Logs:
    def __init__(self, run: Run, task: str | None = None) -> None:
        """`task` names a replica or a rank, whose own logs are read in place of the unit's."""
        self._run, self._task = run, task
        self._units = {unit.name: unit for unit in run.units}
        others = (each for each, _ in run.with_skipped()) if run.graph else ()
        self._earlier = {it.path.name: Logs(it, task) for it in others if it.path != run.path}
        self._sizes: dict[tuple[str, int, str], int] = {}

    def new(self, unit: RunUnit, log: str) -> Iterator[bytes]:
        """Yield what a log has gained since the last call."""
        if origin := unit.record.reused:
            if logs := self._earlier.get(origin.run):
                yield from logs.new(logs._units[origin.unit], log)
            return
        transport, folder = self._run.locate(unit)
        for names in self._names(unit, log):
            key = (unit.name, unit.attempt.number, names[0])
            for name in names:
                while data := transport.read(folder, unit.prefix + name, self._sizes.get(key, 0)):
                    self._sizes[key] = self._sizes.get(key, 0) + len(data)
                    yield data
                    if len(data) < READ_LIMIT:
                        break

    def _names(self, unit: RunUnit, log: str) -> list[list[str]]:
        """List the log's files, each with the paths at which it may be."""
        if self._task is None:
            return [[log]]
        planned, rank = unit.planned, unit.rank_of(self._task)
        if not self._run.backend.capabilities.shares_folder:  # each replica is a job with logs
            return [[f"{self._task}/{log}" if rank else log]]
        paths = [f"{repeat}{self._task}/{log}" for repeat in RunLayout.repeats(planned.repeat)]
        return [[path, f"{RunLayout().staged_results}/{path}"] for path in paths]
