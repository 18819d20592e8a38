"""The run that is to be repeated, with its history folded away."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from packjob.errors import InputError
from packjob.pins import Environment
from packjob.runs import unit as member
from packjob.runs.record import Attempt, Batch, RunRecord, UnitRecord
from packjob.runs.run import Run
from packjob.runs.schema import convert
from packjob.runs.unit import RunUnit
from packjob.spec.plan import Plan
from packjob.spec.units import Unit
from packjob.store.cache import Blob, Cache
from packjob.submit.bundle import JobBundle
from packjob.submit.restore.inputs import Loss, Search


@dataclass(frozen=True)
class Original:
    """Each unit has one attempt: with the first one's checkpoint, and the last one's resources."""

    record: RunRecord
    code: Blob
    runs: Sequence[Run] = ()  # that ran its units; none if it is read from an export

    @classmethod
    def of_run(cls, path: Path, cache: Cache) -> Self:
        """With the units that it skipped, as the runs that did them had them."""
        receipt = (run := Run(path)).record
        if receipt.plan.is_shell:
            raise InputError(
                f"run {receipt.run} was a shell, and what was typed there is not recorded. "
                "Name another run."
            )
        parts = list(run.with_skipped())
        locks: list[Environment] = []
        pairs = [pair for part, names in parts for pair in _units(part, names, receipt.run, locks)]
        variants = {k: v for part, _ in parts for k, v in part.record.plan.environments.items()}
        folded = replace(
            receipt,
            units=[record for record, _ in pairs],
            plan=replace(receipt.plan, units=[unit for _, unit in pairs], environments=variants),
            locks=locks,
            batches=[Batch()],
            skipped=[],
        )
        code = JobBundle.of_run(path, receipt, cache).code
        return cls(folded, code, [part for part, _ in reversed(parts)])

    def select(self, wanted: Sequence[str]) -> Self:
        chosen = member.chosen(RunUnit.every(Path(), self.record), wanted)
        plan = replace(self.record.plan, units=[unit.planned for unit in chosen])
        units = [unit.record for unit in chosen]
        return replace(self, record=replace(self.record, units=units, plan=plan))

    @property
    def checkpoints(self) -> dict[tuple[str, Blob], str]:
        """The path and content of each that a unit began at, with the name of such a unit."""
        return {
            pair: unit.name
            for unit in self.record.units
            for pair in unit.attempts[0].inputs.items()
        }

    def losses(self, search: Search) -> dict[Blob, Loss]:
        """By what was recorded. The other inputs are brought within reach."""
        wanted = dict.fromkeys(self.record.inputs.items()) | self.checkpoints
        return {
            blob: loss
            for (path, blob), unit in wanted.items()
            for loss in search.losses(self.record, {path: blob}, unit)
        }


def renamed(plan: Plan, old: str, new: str) -> Plan:
    """No text can have held a run's name before the run, so `{{run}}` has put it there."""
    if old == new or old not in (text := convert.dumps(plan, is_large=True)):
        return plan
    return convert.to_plan(json.loads(text.replace(old, new)))


def _units(
    run: Run, names: dict[str, str], whole: str, locks: list[Environment]
) -> Iterator[tuple[UnitRecord, Unit]]:
    """Adds the locks that they need to `locks`."""
    places = {}
    for index in sorted({unit.record.lock for unit in run.units}):
        if (locked := run.record.locks[index]) not in locks:
            locks.append(locked)
        places[index] = locks.index(locked)
    plan = replace(run.record.plan, units=[unit.planned for unit in run.units])
    for unit, planned in zip(run.units, renamed(plan, run.record.run, whole).units, strict=True):
        name, record = names[unit.name], unit.record
        attempt = Attempt(1, 0, 0, unit.attempt.disk_mib, inputs=record.attempts[0].inputs)
        yield (
            replace(record, name=name, attempts=[attempt], lock=places[record.lock]),
            replace(planned, name=name),
        )
