"""Work with a run whose units `retry --new-code` has given different code."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import takewhile

from packjob.runs.record import Code, RunRecord, UnitRecord
from packjob.spec.plan import Plan
from packjob.spec.tables.environments import Variant


def split(record: RunRecord) -> dict[int, RunRecord]:
    """Return a record for each code in use, by its index, with only the units that have it."""
    if not record.earlier_code:
        return {0: record}
    return {index: _part(record, index) for index in _in_use(record)}


def without_unused(record: RunRecord) -> RunRecord:
    """Drop the code that no unit has. Each unit of the record has one attempt."""
    if not record.earlier_code:
        return record
    used = _in_use(record)
    *earlier, last = (record.codes[index] for index in used)
    units = [
        replace(unit, attempts=[replace(unit.attempts[0], code=used.index(unit.code))])
        for unit in record.units
    ]
    return replace(_with_code(record, last), earlier_code=earlier, units=units)


def added(record: RunRecord, code: Code) -> RunRecord:
    return replace(_with_code(record, code), earlier_code=record.codes)


def with_environments(plan: Plan, variants: Mapping[str, Variant]) -> Plan:
    steps = [with_environments(step, variants) for step in plan.steps]
    return replace(plan, environments={**plan.environments, **variants}, steps=steps)


def since_last_change(unit: UnitRecord) -> UnitRecord:
    """Keep only the attempts that a unit has had since its code last changed."""
    own = list(takewhile(lambda attempt: attempt.code == unit.code, reversed(unit.attempts)))
    return replace(unit, attempts=[replace(attempt, code=0) for attempt in reversed(own)])


def _in_use(record: RunRecord) -> list[int]:
    return sorted({unit.code for unit in record.units})


def _part(record: RunRecord, index: int) -> RunRecord:
    pairs = zip(record.units, record.plan.units, strict=True)
    # Other code may name a unit's environment differently, and only the attempt has that name.
    own = [
        (since_last_change(unit), (unit.attempts and unit.attempts[-1].unit) or planned)
        for unit, planned in pairs
        if unit.code == index
    ]
    whole = _with_code(record, record.codes[index])
    return replace(
        whole,
        units=[unit for unit, _ in own],
        plan=replace(whole.plan, units=[planned for _, planned in own]),
        skipped=[] if index else record.skipped,
        earlier_code=[],
    )


def _with_code(record: RunRecord, code: Code) -> RunRecord:
    return replace(
        record,
        snapshot=code.snapshot,
        code_hash=code.code_hash,
        git_commit=code.git_commit,
        git_dirty=code.git_dirty,
        checkout=code.checkout,
        plan=with_environments(record.plan, code.environments),
    )
