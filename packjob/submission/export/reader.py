"""Open an export: to look at it, or to run it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from packjob import progress
from packjob.errors import InputError
from packjob.runs import folder, snapshots
from packjob.runs.record import RunRecord
from packjob.runs.results.published import Published, PublishedRun
from packjob.store.cache import Blob, Cache
from packjob.submission.export import archive, members, validation
from packjob.submission.restore.original import Original
from packjob.text import without_controls

_REMEDY = "Ask for a new export."


@dataclass(frozen=True)
class Export:
    """Its snapshots are in the cache. Its outputs stay in the file."""

    original: Original
    files: dict[str, Blob]
    published: Published | None


def describe(path: Path, cache: Cache) -> Export:
    """Read the record, the code and the metrics, but not the large members."""
    return _read(path, cache, members.is_description)


def with_results(path: Path, cache: Cache) -> PublishedRun:
    if not (export := describe(path, cache)).published:
        raise InputError(
            f"{path}: the export has no metrics, since it was written without --with-outputs. "
            f"`packjob rerun {path}` makes them."
        )
    return PublishedRun(path, export.original.record, export.published.results)


def load(path: Path, cache: Cache) -> Export:
    """Add all that a rerun needs to the cache."""
    export = _read(path, cache, lambda name: not members.is_output(name))
    original = export.original
    held = {blob for name, blob in export.files.items() if not members.is_output(name)}
    with validation.blamed_on(path):
        validation.check_images(original.record, held, cache)
    for name, blob in (*original.record.inputs.items(), *original.checkpoints):
        if blob not in held and cache.has(blob):
            progress.say(
                f"The export lacks the input {without_controls(name)}, and your cache has it."
            )
    return export


def _read(path: Path, cache: Cache, is_wanted: Callable[[str], bool]) -> Export:
    files = archive.read(path, cache, is_wanted)
    if not {members.RECORD, members.CODE} <= files.keys():
        raise archive.damaged(path, f"it lacks {members.RECORD} or {members.CODE}")
    with cache.workspace() as scratch:
        for name in files.keys() & {members.RECORD, members.RESULTS}:
            (scratch / name).symlink_to(cache.path(files[name].sha256).absolute())
        try:
            record, results = folder.read_record(scratch, _REMEDY), scratch / members.RESULTS
            published = Published.read(results, _REMEDY) if results.exists() else None
        except InputError as error:
            raise InputError(f"{path}: {without_controls(str(error))}") from None
    with validation.blamed_on(path):
        validation.check_record(record, published)
        code = validation.snapshots(record, files)
        record = _with_code_hashes(replace(record, site=None, login=None, folder=None), cache)
    return Export(Original(record, code), files, published)


def _with_code_hashes(record: RunRecord, cache: Cache) -> RunRecord:
    """They are worked out here, since a file could claim any. That also reads each snapshot."""
    *earlier, last = (
        replace(code, code_hash=snapshots.code_hash(cache.path(code.snapshot)))
        for code in record.codes
    )
    return replace(record, earlier_code=earlier, code_hash=last.code_hash)
