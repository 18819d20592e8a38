"""Check an export. It may come from anyone, so it must be something that packjob would write."""

import re
from collections.abc import Iterator, Mapping, Set
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from packjob import platforms
from packjob.build.archives.entries import READ_ERRORS
from packjob.errors import InputError
from packjob.runs.layout import RunLayout
from packjob.runs.record import RunRecord
from packjob.runs.results.published import Published, by_key
from packjob.spec import paths
from packjob.spec.parsing.document import Document
from packjob.spec.parsing.schema import NAME
from packjob.spec.resources import Request, Resources
from packjob.spec.step_graph import Graph
from packjob.spec.steps.step import NAME as STEP_NAME
from packjob.spec.tables.project_file import StepTable
from packjob.spec.tables.roles import MAX_REPLICAS
from packjob.store.cache import Blob, Cache
from packjob.store.oci import Image
from packjob.submission.export import layers, members
from packjob.text import without_controls

_UNIT = r"(?!\.\.?$)[A-Za-z0-9._=+,-]{1,141}"  # in a sweep, where it names a folder
_UNITS = {"memory_mib": "M", "disk_mib": "M", "gpu_memory_mib": "M", "time_s": "s"}


@contextmanager
def blamed_on(path: Path) -> Iterator[None]:
    """Report whatever the checks in the block raise as a fault of the file."""
    try:
        yield
    except (InputError, ValueError, LookupError, TypeError, AttributeError, *READ_ERRORS) as error:
        cause = without_controls(str(error).partition(". ")[0])
        raise InputError(
            f"{path}: packjob did not write this export: {cause}. Ask for a new one."
        ) from None


def check_record(record: RunRecord, published: Published | None) -> None:
    for each in [record, *record.by_step()] if record.plan.steps else [record]:
        if fault := next(_faults(each), None):
            raise ValueError(fault)
        _check_keys(each)
    Graph(record.plan)
    if record.earlier_code and len({unit.code for unit in record.units}) < len(record.codes):
        raise ValueError("it has code that no unit has")
    if published and {(it.step, it.unit) for it in published.results} != {
        *by_key(record.plan.units)
    }:
        raise ValueError("its results are not those of its units")


def snapshots(record: RunRecord, files: Mapping[str, Blob]) -> dict[str, Blob]:
    """Return the record's snapshots, by their hashes."""
    named = members.snapshots(record)
    if any(name not in files or files[name].sha256 != sha256 for name, sha256 in named.items()):
        raise ValueError("its code is not the one that run.json names")
    return {sha256: files[name] for name, sha256 in named.items()}


def check_images(record: RunRecord, held: Set[Blob], cache: Cache) -> None:
    digests = {blob.digest for blob in held}
    for digest, content in {(unit.image, unit.content) for unit in record.units}:
        image = Image.load(cache, digest) if digest in digests else None
        if not image or image.config.digest != content or not {*image.blobs} <= held:
            raise ValueError(f"it lacks the image {digest}")
        layers.check(image, cache)


def _faults(record: RunRecord) -> Iterator[str]:
    """Yield the faults in the values that end up in a path or in a scheduler's files."""
    plan, names = record.plan, [unit.name for unit in record.units]
    if plan.is_shell or any(len(unit.attempts) != 1 for unit in record.units):
        yield "it is not of a run's first attempt"
    if {plan.platform} != {locked.platform for locked in record.locks} & {*platforms.PLATFORMS}:
        yield "its platform is not that of its locks"
    counts = [plan.at_once or 1, plan.deadline_s, *(unit.repeat for unit in plan.units)]
    counts += [role.replicas for unit in plan.units for role in unit.roles]
    if min(counts) < 1 or any(unit.roles and unit.tasks > MAX_REPLICAS for unit in plan.units):
        yield "a count is out of range"
    inputs = record.all_inputs
    for path in {
        path
        for each in (*inputs, plan.pinned, plan.step.inputs if plan.step else ())
        for path in each
    }:
        if paths.input_path(path) != path or not (
            paths.run_input(path)
            or paths.step_input(path)
            or paths.is_pinned(path)
            or paths.place(path) == path
        ):
            yield f"the input {path} lies outside the project"
    for pattern, texts in (
        (RunLayout.NAME_PATTERN, [record.run]),
        (STEP_NAME, filter(None, (unit.step for unit in plan.units))),
        (_UNIT if record.is_sweep else r"[^\r\n\0]+", names),
        (NAME, {role.name for unit in plan.units for role in unit.roles}),
        (r"\d+\.\d+", filter(None, (locked.cuda for locked in record.locks))),
        (r"[0-9a-f]{64}", {blob.sha256 for each in inputs for blob in each.values()}),
    ):
        yield from (f'"{text}" is not valid' for text in texts if not re.fullmatch(pattern, text))


def _check_keys(record: RunRecord) -> None:
    """Validate the plan's settings by the rules of packjob.yaml."""
    plan = record.plan
    keys: dict[str, object] = {
        "name": plan.name,
        "inputs": plan.inputs,
        "outputs": plan.outputs or [],
        "checkpoint": plan.checkpoint,
        "retries": str(plan.retries),
        "grace": f"{plan.grace_s}s",
        "secrets": plan.secrets,
        "mounts": list(map(str, plan.own_mounts)),
        "account": plan.own_account,
        "metrics": plan.metrics,
    }
    if step := plan.step:
        best = step.best and {"step": step.best.step, step.best.goal: step.best.metric}
        keys |= {"inputs": [*plan.inputs, *step.inputs], "code": step.code, "best": best}
    StepTable.of(Document(RunLayout.RECORD, {k: v for k, v in keys.items() if v is not None}))
    parts = ((part, unit.own) for unit in plan.units for part in unit.with_roles)
    for asked in {replace(part.resources, queue=own.queue) for part, own in parts}:
        Request.of(Document(RunLayout.RECORD, _as_yaml_keys(asked)))


def _as_yaml_keys(asked: Resources) -> dict[str, str]:
    return {
        key.rpartition("_")[0] if key in _UNITS else key: f"{value}{_UNITS.get(key, '')}"
        for key, value in vars(asked).items()
        if value is not None
    }
