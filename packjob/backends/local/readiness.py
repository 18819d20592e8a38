"""Hold a batch's units back until the earlier steps that they wait for are done."""

import time
from collections.abc import Iterator
from pathlib import Path

from packjob.agent.protocol import EXIT_RECORD
from packjob.agent.records import Exit
from packjob.backends import dependencies
from packjob.backends.dependencies import Awaited
from packjob.backends.job_status import JobHandle
from packjob.backends.local import pid_lock, status
from packjob.backends.local.local_job import LocalBatch, LocalUnit

POLL_S = 0.2


def ready_units(batch: Path, config: LocalBatch) -> Iterator[LocalUnit]:
    """Yield each unit as soon as it may start, and cancel those that never may."""
    waiting, earlier = dict(enumerate(config.units(batch))), _EarlierUnits(batch, config)
    while waiting and not (batch / pid_lock.CANCELLED).exists():
        earlier.refresh()
        common = earlier.outcomes(dependencies.of_all(config.after))
        for position, unit in list(waiting.items()):
            outcomes = common | earlier.outcomes(dependencies.of_one(config.after, position))
            if False in outcomes:
                unit.state_folder.mkdir(parents=True, exist_ok=True)
                (waiting.pop(position).state_folder / pid_lock.CANCELLED).touch()
            elif None not in outcomes:
                yield waiting.pop(position)
        if waiting:
            time.sleep(POLL_S)


class _EarlierUnits:
    def __init__(self, batch: Path, config: LocalBatch) -> None:
        self._batch, self._config = batch, config
        self._has_succeeded: dict[str, bool] = {}  # of those that have ended, by name

    def outcomes(self, awaited: list[Awaited]) -> set[bool | None]:
        """Return whether these units have succeeded. None stands for one that has not ended."""
        return {self._has_succeeded.get(each.units[position]) for each, position in awaited}

    def refresh(self) -> None:
        for each in self._config.after:
            live = {p: name for p, name in each.units.items() if name not in self._has_succeeded}
            handles = [JobHandle(p, f"{self._config.units_folder}/{n}") for p, n in live.items()]
            statuses = status.of_units(self._batch / ".." / each.batch, handles)
            for name, handle, job in zip(live.values(), handles, statuses, strict=True):
                if job.state.is_final:
                    record = Exit.load(self._batch / handle.folder / EXIT_RECORD)
                    self._has_succeeded[name] = bool(record and record.succeeded)
