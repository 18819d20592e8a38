"""Convert between the stored form of a run and packjob's own classes.

The schema decides which keys are written. A field that is renamed in a class fails here, and so
cannot change the format by accident.
"""

from collections.abc import Mapping
from dataclasses import is_dataclass
from typing import Any

from packjob import records
from packjob.agent.gpus import Fit
from packjob.runs import schema
from packjob.runs.record import Attempt, Batch, Code, Origin, Reused, RunRecord, Skipped, UnitRecord
from packjob.spec.backend_config import configs
from packjob.spec.paths import Mount
from packjob.spec.plan import Plan
from packjob.spec.resources import Resources
from packjob.spec.steps.step import Best, Step
from packjob.spec.tables.environments import Variant
from packjob.spec.units import ProjectSettings, Role, Unit
from packjob.store.cache import Blob

_SCHEMAS: dict[type, type] = {
    RunRecord: schema.Run,
    UnitRecord: schema.UnitRecord,
    Attempt: schema.Attempt,
    Batch: schema.Batch,
    Code: schema.Code,
    Skipped: schema.Skipped,
    Origin: schema.Origin,
    Reused: schema.Reused,
    Plan: schema.Plan,
    Step: schema.Step,
    Best: schema.Best,
    Unit: schema.Unit,
    Role: schema.Role,
    Resources: schema.Resources,
    Fit: schema.GpuFit,
    ProjectSettings: schema.ProjectSettings,
    Variant: schema.Variant,
    Mount: schema.Mount,
    Blob: schema.Blob,
}
# These keys are written only if they have a value, so that a run's export keeps its bytes.
_OPTIONAL: dict[type, tuple[str, ...]] = {
    RunRecord: ("code_hash", "earlier_code"),
    Attempt: ("code",),
}


def dumps(value: object, is_large: bool = False) -> str:
    """Write a run, a plan or a part of one as JSON."""
    shared: dict[int, dict[str, Any]] = {}

    def fields(each: Any) -> dict[str, Any]:
        if type(each) not in (Resources, ProjectSettings):
            return _stored_fields(each)
        if id(each) not in shared:  # most units of a sweep have the same ones
            shared[id(each)] = _stored_fields(each)
        return shared[id(each)]

    return records.dumps(value, is_large, fields)


class RecordWriter:
    """Writes versions of one run. A large run's units and plan are turned into text only once."""

    def __init__(self) -> None:
        self._texts: dict[str, tuple[object, str]] = {}

    def dumps(self, record: RunRecord) -> str:
        if len(record.units) <= records.MANY:
            return dumps(record)
        for key, value in _stored_fields(record).items():
            if key not in self._texts or self._texts[key][0] is not value:
                self._texts[key] = value, dumps(value, is_large=True).rstrip()
        return "{" + ", ".join(f'"{key}": {text}' for key, (_, text) in self._texts.items()) + "}\n"


def _stored_fields(value: Any) -> dict[str, Any]:
    if (keys := _SCHEMAS.get(type(value))) is None:  # a lock, or a backend's options
        assert is_dataclass(value), value
        return vars(value)
    fields = {key: getattr(value, key) for key in keys.__annotations__}
    for key in _OPTIONAL.get(type(value), ()):
        if not fields[key]:
            del fields[key]
    return fields | value.options if type(value) in (Unit, Role) else fields


def to_record(run: schema.Run) -> RunRecord:
    reader = _Reader()
    return RunRecord(
        **_converted(
            {key: value for key, value in run.items() if key != "version"},
            inputs=_blobs(run["inputs"]),
            units=list(map(reader.unit_record, run["units"])),
            plan=reader.plan(run["plan"]),
            batches=[Batch(**each) for each in run["batches"]],
            skipped=[Skipped(**each) for each in run["skipped"]],
            origin=Origin(**run["origin"]) if run["origin"] else None,
            step_inputs={step: _blobs(each) for step, each in run.get("step_inputs", {}).items()},
            earlier_code=list(map(_code, run.get("earlier_code", ()))),
        )
    )


def to_plan(plan: schema.Plan) -> Plan:
    return _Reader().plan(plan)


class _Reader:
    """Units whose backend options are equal share one copy, which is checked once."""

    def __init__(self) -> None:
        self._options: dict[str, dict[str, object]] = {}

    def plan(self, plan: schema.Plan) -> Plan:
        return Plan(
            **_converted(
                plan,
                units=list(map(self._unit, plan["units"])),
                mounts=[Mount(**each) for each in plan["mounts"]],
                own_mounts=[Mount(**each) for each in plan["own_mounts"]],
                environments=_variants(plan["environments"]),
                step=_step(step) if (step := plan.get("step")) else None,
                steps=list(map(self.plan, plan.get("steps", ()))),
            )
        )

    def unit_record(self, unit: schema.UnitRecord) -> UnitRecord:
        attempts, origin = list(map(self._attempt, unit["attempts"])), unit.get("reused")
        return UnitRecord(**_converted(unit, attempts=attempts, reused=origin and Reused(**origin)))

    def _attempt(self, attempt: schema.Attempt) -> Attempt:
        unit = self._unit(attempt["unit"]) if attempt["unit"] else None
        return Attempt(**_converted(attempt, unit=unit, inputs=_blobs(attempt["inputs"])))

    def _unit(self, unit: schema.Unit) -> Unit:
        roles = [Role(**self._request(role, schema.Role)) for role in unit["roles"]]
        fields = self._request(unit, schema.Unit)
        asked = [Resources(**each) for each in unit["own"].get("resources", ())]
        own = ProjectSettings(**_converted(unit["own"], resources=asked))
        return Unit(**_converted(fields, roles=roles, own=own))

    def _request(self, part: schema.Unit | schema.Role, keys: type) -> dict[str, Any]:
        """Convert the fields that a unit and a role have in common."""
        tables = dict(part)
        fields = {key: tables.pop(key) for key in keys.__annotations__ if key in tables}
        if (key := repr(tables)) not in self._options:
            self._options[key] = {name: _options(name, table) for name, table in tables.items()}
        return _converted(
            fields,
            resources=Resources(**part["resources"]),
            gpu_fit=Fit(**part["gpu_fit"]) if part["gpu_fit"] else None,
            options=self._options[key],
        )


def _options(backend: str, table: object) -> object:
    """The options of a backend that is not installed are kept as they are."""
    if table is None or backend not in configs():
        return table
    return records.parse(table, configs()[backend].options, f"run.json: {backend}")


def _code(code: schema.Code) -> Code:
    return Code(**_converted(code, environments=_variants(code["environments"])))


def _variants(stored: dict[str, schema.Variant]) -> dict[str, Variant]:
    return {name: Variant(**each) for name, each in stored.items()}


def _step(step: schema.Step) -> Step:
    return Step(**_converted(step, best=step["best"] and Best(**step["best"])))


def _blobs(inputs: dict[str, schema.Blob]) -> dict[str, Blob]:
    return {path: Blob(**blob) for path, blob in inputs.items()}


def _converted(fields: Mapping[str, object], **changed: object) -> dict[str, Any]:
    return {**fields, **changed}
