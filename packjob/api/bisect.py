"""Find the smallest change that turns a good run into a bad one."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from packjob import folders
from packjob.checks.bisect import bisection, mixtures
from packjob.checks.bisect.bisection import Bisection, Conclusion
from packjob.checks.bisect.ends import End
from packjob.checks.bisect.outcomes import Criterion
from packjob.checks.bisect.trials import Trials
from packjob.errors import InputError
from packjob.runs import bisections, folder, removal
from packjob.runs.run import Run
from packjob.store.cache import Cache
from packjob.submission.rerun import destination


@dataclass(frozen=True)
class BisectOptions:
    at_once: int  # how many jobs
    condition: str | None = None  # on the metrics of a good run
    metrics: Sequence[str] = ()  # more patterns, each as NAME=PATTERN
    units: Sequence[str] = ()
    site: str | None = None  # by default the bad run's
    scheduler: str | None = None


def bisect(project: Path, good: str, bad: str, options: BisectOptions) -> Conclusion:
    """Run mixtures of two runs, or go on from those that an earlier call has submitted."""
    criterion = Criterion.parse(options.condition, options.metrics)
    paths = _find(project, good, bad)
    with (cache := Cache(folders.cache())).in_use():
        first, last = (End.of(Run(path), options.units, cache) for path in paths)
        bisection.check_ends(first, last, criterion)
        where = destination.of_rerun(last.record, options.site, options.scheduler)
        (home := folder_of(project, good, bad)).mkdir(mode=0o700, exist_ok=True)
        ends = first.on(where.site), last.on(where.site)
        with folder.lock(home), mixtures.mixing(project.resolve(), *ends, cache) as mixer:
            trials = Trials(mixer, criterion, home, last.record.project, where, cache)
            return Bisection(trials, options.at_once).run()


def folder_of(project: Path, good: str, bad: str) -> Path:
    """Return the folder that has the runs of the mixtures."""
    try:
        return bisections.folder_of(project, *(path.name for path in _find(project, good, bad)))
    except InputError:
        if (home := bisections.folder_of(project, good, bad)).exists():  # an end was removed
            return home
        raise


def reset(project: Path, good: str, bad: str) -> int:
    """Cancel and remove the runs of a bisection, and return how many they were."""
    if not (home := folder_of(project, good, bad)).exists():
        return 0
    with folder.lock(home):
        for path in (runs := folder.every(home)):
            removal.remove(Run(path), force=True)
        shutil.rmtree(home)
    return len(runs)


def _find(project: Path, good: str, bad: str) -> list[Path]:
    paths = [folder.find(project, name) for name in (good, bad)]
    if paths[0] == paths[1]:
        raise InputError(f"{good} and {bad} are the same run. Name a good run and a bad one.")
    return paths
