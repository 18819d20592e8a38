"""Compare two runs, exports, locks or images."""

from pathlib import Path

from packjob import folders
from packjob.api.environments import EnvironmentOptions
from packjob.checks import exports, subjects
from packjob.checks.diff import Comparison, compare
from packjob.checks.subjects import Subject
from packjob.errors import InputError
from packjob.store.cache import Cache
from packjob.store.selection import exclusions
from packjob.submission.export import reader
from packjob.submission.export.reader import Export


def diff(project: Path, first: str, second: str, *, platform: str | None = None) -> Comparison:
    """List what changed from `first` to `second`.

    Each is a run's name, an image's name or digest, or a path relative to the project.
    """
    project, platform = project.resolve(), EnvironmentOptions(platform=platform).resolve_platform()
    with (cache := Cache(folders.cache())).in_use():
        before, after = (_find(project, name, platform, cache) for name in (first, second))
        comparison = compare(_like(before, after, cache), _like(after, before, cache), cache)
    if not comparison.compared:
        raise InputError(f"{first} and {second} have nothing to compare. Name two of one kind.")
    return comparison


def _find(project: Path, name: str, platform: str, cache: Cache) -> Subject | Export:
    if exclusions.is_export(project / name):
        return reader.describe(project / name, cache)
    return subjects.find(project, name, platform, cache)


def _like(side: Subject | Export, other: Subject | Export, cache: Cache) -> Subject:
    """Beside an export, a run has what its own export would: nothing of its site."""
    if isinstance(side, Export):
        return exports.of_export(side, cache)
    if side.folder and isinstance(other, Export):
        return exports.of_run(side.folder, other.published, cache)
    return side
