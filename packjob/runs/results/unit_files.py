"""Find each unit's logs and metrics on this machine, and the state of each of its repeats."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from packjob import records
from packjob.agent.protocol import EXIT_RECORD, OUTPUTS, STDOUT, attempt_folder
from packjob.agent.records import Exit
from packjob.backends.job_status import State
from packjob.runs.fetch import fetcher
from packjob.runs.layout import RunLayout
from packjob.runs.record import Attempt
from packjob.runs.run import Run
from packjob.runs.unit import UnitStatus


@dataclass(frozen=True)
class Repeat:
    state: str
    seconds: float | None
    folder: Path
    replicas: Sequence[str] = ()

    @property
    def metrics_file(self) -> Path:
        return self.folder / OUTPUTS / "metrics.json"

    def logs(self) -> list[Path]:
        """Return the repeat's stdout, or else its tasks' in order, and then its replicas'."""
        of_replicas = [self.folder / name / STDOUT for name in self.replicas]
        if (own := self.folder / STDOUT).exists():
            return [own, *filter(Path.exists, of_replicas[1:])]
        found = self.folder.glob(f"task-*/{STDOUT}")
        ranks = sorted(found, key=lambda log: (len(log.parent.name), log.parent.name))
        return list(filter(Path.exists, of_replicas)) or ranks


@dataclass(frozen=True)
class UnitFiles:
    unit: str  # within its step
    run: str  # an earlier run, if it did the unit
    state: str
    seconds: float | None
    vars: dict[str, str]
    repeats: int
    folder: Path  # does not exist if the unit never started
    replicas: Sequence[str] = ()  # the first replica's logs are the unit's own
    name: str = ""  # among all of the run's units
    step: str | None = None
    is_reused: bool = False
    patterns: Mapping[str, str] = field(default_factory=dict)  # its plan's `metrics`
    resumed: Sequence[Path] = ()  # the folders of the attempts whose work a retry has continued

    def each_repeat(self) -> Iterator[Repeat]:
        if self.repeats == 1:
            yield Repeat(self.state, self.seconds, self.folder, self.replicas)
            return
        folders = [self.folder / prefix for prefix in RunLayout.repeats(self.repeats)]
        last = max((n for n, folder in enumerate(folders) if folder.exists()), default=0)
        is_reached = True
        for number, folder in enumerate(folders):
            if record := records.validated(Exit.load(folder / EXIT_RECORD)):
                state = self._state_of(record, is_last=number == last)
                yield Repeat(
                    state, round(max(record.ended - record.started, 0), 3), folder, self.replicas
                )
            else:
                state = self.state if is_reached else _UNREACHED.get(self.state, self.state)
                yield Repeat(state, None, folder, self.replicas)
            is_reached = state == "done" or number < last

    def _state_of(self, record: Exit, is_last: bool) -> str:
        # A job that is stopped may well exit with 0, having done only a part of its work.
        if is_last and self.state in ("cancelled", "failed"):
            return self.state
        return "done" if record.succeeded else "failed"


# Maps a unit's state to that of the repeats that it has not reached.
_UNREACHED = {"running": "queued", "failed": "cancelled"}


def of_run(latest: Run) -> list[UnitFiles]:
    """Fetch a run's logs and metrics, and return its units, skipped and reused ones included."""
    record, found = latest.record, {}
    for run, names in latest.with_skipped():
        for unit in of_units(run, record.plan.metrics):
            name, is_reused = names[unit.name], run.path != latest.path
            found[name] = replace(unit, unit=name, name=name, is_reused=is_reused)
    origins = {each.name: each.run for each in latest.skipped}
    origins |= {each.name: each.record.reused.run for each in latest.units if each.record.reused}
    lost = {
        name: UnitFiles(
            name, run, State.LOST, None, {}, 1, latest.path / name, (), name, None, True
        )
        for name, run in origins.items()
        if name not in found
    }
    if not record.plan.steps:
        return [*lost.values(), *found.values()]
    return [
        replace(
            found.get(unit.name) or lost[unit.name],
            unit=unit.short_name,
            step=unit.step,
            patterns=record.plan.of_step(unit.step).metrics,
        )
        for unit in (each.planned for each in latest.units)
    ]


def of_units(run: Run, patterns: Mapping[str, str]) -> list[UnitFiles]:
    """Fetch the logs and metrics of units that this very run has done."""
    return [_of_unit(unit, patterns, run.is_in_place) for unit in fetcher.fetch_metrics(run)]


def _of_unit(unit: UnitStatus, patterns: Mapping[str, str], is_in_place: bool) -> UnitFiles:
    run_unit, planned = unit.run_unit, unit.run_unit.planned
    is_running_here = is_in_place and planned.repeat > 1 and not unit.state.is_final
    return UnitFiles(
        unit=unit.name,
        run=run_unit.run.name,
        state=str(unit.state),
        seconds=unit.seconds,
        vars=planned.vars,
        repeats=planned.repeat,
        folder=run_unit.run / run_unit.layout.staged_results if is_running_here else run_unit.path,
        replicas=planned.replicas,
        name=unit.name,
        patterns=patterns,
        resumed=[run_unit.path / name for name in _resumed(run_unit.record.attempts)],
    )


def _resumed(attempts: Sequence[Attempt]) -> list[str]:
    """Name the attempts that led to the checkpoint at which the last one started."""
    names: list[str] = []
    for earlier, later in itertools.pairwise(attempts):
        if not later.inputs:
            names = []
        elif later.inputs != earlier.inputs:
            names.append(attempt_folder(later.number - 1))
    return names
