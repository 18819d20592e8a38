"""Load an export for `diff`, and a run in the form that its own export would have."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from packjob.checks import subjects
from packjob.checks.subjects import Facts, Subject
from packjob.runs.layout import RunLayout
from packjob.runs.record import RunRecord
from packjob.runs.results import unit_files
from packjob.runs.results.published import Published, Result, by_key
from packjob.runs.run import Run
from packjob.store.cache import Cache
from packjob.submission.export import members, outputs, writer
from packjob.submission.export.reader import Export
from packjob.submission.rerun import trust
from packjob.submission.restore.original import Original


def of_export(export: Export, cache: Cache) -> Subject:
    record = export.original.record
    subject = _of_record(record, cache)
    if not export.published:
        return subject
    by_prefix: dict[str, Facts] = defaultdict(dict)
    for name in filter(members.is_output, export.files):
        prefix = RunLayout.prefix_of(name)
        by_prefix[prefix][name.removeprefix(prefix)] = export.files[name].sha256
    layouts = {unit.name: RunLayout.of_unit(unit.name, record.is_sweep) for unit in record.units}
    subject = _with(subject, "metrics", _metrics(record, export.published.results))
    return _with(subject, "outputs", {name: by_prefix[it.prefix] for name, it in layouts.items()})


def of_run(path: Path, published: Published | None, cache: Cache) -> Subject:
    """`published` is of the other side. Outputs that are still on the site are not compared."""
    original = Original.of_run(path, cache)
    record = replace(original.record, plan=trust.without_restrictions(original.record.plan))
    subject = _of_record(writer.without_site(record), cache)
    if not published:
        return subject
    units = [unit for unit in unit_files.of_run(Run(path)) if unit.name in subject.units]
    subject = _with(subject, "metrics", _metrics(original.record, outputs.results(units)))
    parts = (Run(run.path, [unit.name for unit in run.units]) for run in original.runs)
    if any(run.is_pending(unit) for run in parts for unit in run.units):
        return subject
    files = {unit.name: _hashes(outputs.of_unit(unit, published.excluded)) for unit in units}
    return _with(subject, "outputs", files)


def _of_record(record: RunRecord, cache: Cache) -> Subject:
    return subjects.of_record(record, cache.path, cache)


def _with(subject: Subject, section: str, by_unit: Mapping[str, Facts]) -> Subject:
    units = {
        name: replace(part, sections=part.sections | {section: by_unit.get(name, {})})
        for name, part in subject.units.items()
    }
    return replace(subject, units=units)


def _metrics(record: RunRecord, results: Iterable[Result]) -> dict[str, Facts]:
    units = by_key(record.plan.units)
    found: dict[str, Facts] = defaultdict(dict)
    for result in results:
        unit = units[result.step, result.unit]
        suffix = f" #{result.repeat}" if unit.repeat > 1 else ""
        known = ((name, value) for name, value in result.metrics.items() if value is not None)
        found[unit.name] |= {name + suffix: str(value) for name, value in known}
    return found


def _hashes(files: Iterable[tuple[str, Path]]) -> Facts:
    found = {}
    for name, path in files:
        if outputs.is_regular(path):
            with path.open("rb") as file:
                found[name] = hashlib.file_digest(file, "sha256").hexdigest()
    return found
