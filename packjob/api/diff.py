"""Compare two runs, locks or images."""

from pathlib import Path

from packjob import folders
from packjob.api.environments import EnvironmentOptions
from packjob.checks import subjects
from packjob.checks.diff import Comparison, compare
from packjob.errors import InputError
from packjob.store.cache import Cache


def diff(project: Path, first: str, second: str, *, platform: str | None = None) -> Comparison:
    """List what changed from `first` to `second`.

    Each is a run's name, an image's name or digest, or a path relative to the project.
    """
    project, platform = project.resolve(), EnvironmentOptions(platform=platform).resolve_platform()
    with (cache := Cache(folders.cache())).in_use():
        before, after = (subjects.find(project, name, platform, cache) for name in (first, second))
        comparison = compare(before, after, cache)
    if not comparison.compared:
        raise InputError(f"{first} and {second} have nothing to compare. Name two of one kind.")
    return comparison
