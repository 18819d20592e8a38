"""The run that a rerun or an export repeats, reduced to one attempt of each unit."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from packjob.errors import InputError
from packjob.pins import Environment
from packjob.runs import code_versions, serialization
from packjob.runs.record import Attempt, Batch, RunRecord, UnitRecord
from packjob.runs.run import Run
from packjob.runs.unit import RunUnit, select_units, within_steps
from packjob.spec.plan import Plan
from packjob.spec.step_graph import Graph
from packjob.spec.units import Unit
from packjob.store.cache import Blob, Cache
from packjob.store.oci import Image
from packjob.submission.bundle import JobBundle
from packjob.submission.restore.images import restore_images
from packjob.submission.restore.inputs import InputRestorer, MissingInput


@dataclass(frozen=True)
class Original:
    """Each unit has the code and the resources of its last attempt.

    It starts at the checkpoint that its first attempt with that code had.
    """

    record: RunRecord
    snapshots: Mapping[str, Blob]  # by their hashes
    runs: Sequence[Run] = ()  # the runs that ran its units

    @property
    def is_export(self) -> bool:
        return not self.runs

    @property
    def code(self) -> Blob:
        """The newest snapshot, which is the only one if all units have the same code."""
        return self.snapshots[self.record.snapshot]

    def by_code(self) -> dict[int, Self]:
        """Return a part for each code, by its index."""
        parts = code_versions.split(self.record)
        return {index: replace(self, record=part) for index, part in parts.items()}

    def restore_images(self, project: Path, cache: Cache, must_match: bool) -> dict[str, Image]:
        found: dict[str, Image] = {}
        for part in self.by_code().values():
            found |= restore_images(part.record, part.code, project, cache, must_match)
        return found

    @classmethod
    def of_run(
        cls, path: Path, cache: Cache, units: Sequence[str] = (), steps: Sequence[str] = ()
    ) -> Self:
        """Read a run, and take the units that it skipped from the runs that did them.

        The lists choose some units, as `select` does.
        """
        record = (run := Run(path)).record
        if record.plan.is_shell:
            raise InputError(
                f"run {record.run} was a shell, and what was typed there is not recorded. "
                "Name another run."
            )
        parts = list(run.with_skipped())
        runs = [part for part, _ in reversed(parts)]
        if record.plan.steps:  # its record has all that the reused units were run with
            parts = [(run, {unit.name: unit.name for unit in run.units})]
        locks: list[Environment] = []
        pairs = [pair for part, names in parts for pair in _units(part, names, record.run, locks)]
        variants = {k: v for part, _ in parts for k, v in part.record.plan.environments.items()}
        merged = replace(
            record,
            units=[unit for unit, _ in pairs],
            plan=replace(record.plan, units=[unit for _, unit in pairs], environments=variants),
            locks=locks,
            batches=[Batch()],
            skipped=[],
        )
        chosen = _selected(merged, within_steps(merged, steps, units))
        blobs = (JobBundle.of_code(path, chosen, code, cache).code for code in chosen.codes)
        return cls(chosen, {blob.sha256: blob for blob in blobs}, runs or [run])

    def select(self, wanted: Sequence[str]) -> Self:
        """Keep the named units, and in a pipeline all that they need."""
        return replace(self, record=_selected(self.record, wanted))

    @property
    def checkpoints(self) -> dict[tuple[str, Blob], str]:
        """Map each checkpoint's path and content to the name of a unit that started at it."""
        return {
            pair: unit.name
            for unit in self.record.units
            for pair in unit.attempts[0].inputs.items()
        }

    def restore_inputs(self, restorer: InputRestorer) -> dict[Blob, MissingInput]:
        """Restore the inputs, and return those that cannot be restored, by their recorded hash."""
        return {
            blob: lost
            for step in self.record.by_step()
            for own in [dict.fromkeys(step.inputs.items()) | replace(self, record=step).checkpoints]
            for (path, blob), unit in own.items()
            for lost in restorer.restore(step, {path: blob}, unit)
        }


def renamed(plan: Plan, old: str, new: str) -> Plan:
    """Replace a run's name in its plan. Only `{{run}}` can have put the name there."""
    if old == new or old not in (text := serialization.dumps(plan, is_large=True)):
        return plan
    return serialization.to_plan(json.loads(text.replace(old, new)))


def _selected(whole: RunRecord, wanted: Sequence[str]) -> RunRecord:
    chosen = select_units(RunUnit.all_of(Path(), whole), wanted)
    names = Graph(whole.plan).with_earlier(unit.name for unit in chosen)
    plan = replace(whole.plan, units=[unit for unit in whole.plan.units if unit.name in names])
    units = [unit for unit in whole.units if unit.name in names]
    record = replace(whole, units=units, plan=plan.changed(lambda step: step))
    record = code_versions.without_unused(record)
    if not plan.steps:
        return record
    by_step = {it.plan.units[0].step or "": it.inputs for it in record.by_step()}
    inputs = {path: blob for each in by_step.values() for path, blob in each.items()}
    return replace(record, inputs=inputs, step_inputs=by_step)


def _units(
    run: Run, names: dict[str, str], whole: str, locks: list[Environment]
) -> Iterator[tuple[UnitRecord, Unit]]:
    """Yield a run's units under their new names, and add the locks that they need to `locks`."""
    indexes = {}
    for index in sorted({unit.record.lock for unit in run.units}):
        if (locked := run.record.locks[index]) not in locks:
            locks.append(locked)
        indexes[index] = locks.index(locked)
    plan = replace(run.record.plan, units=[unit.planned for unit in run.units])
    for unit, planned in zip(run.units, renamed(plan, run.record.run, whole).units, strict=True):
        name, record = names[unit.name], unit.record
        first = next(iter(code_versions.since_last_change(record).attempts), unit.attempt)
        # A unit that was skipped has the code with which the later run began.
        code = record.code if run.record.run == whole else 0
        attempt = Attempt(1, 0, 0, unit.attempt.disk_mib, inputs=first.inputs, code=code)
        yield (
            replace(record, name=name, attempts=[attempt], lock=indexes[record.lock], reused=None),
            replace(planned, name=name),
        )
