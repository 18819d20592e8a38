"""Say what a submission does with each step of a pipeline."""

from collections import Counter
from collections.abc import Mapping, Sequence

from packjob import progress
from packjob.runs.results import values
from packjob.submission.job import Built


def of_step(units: Sequence[str], reasons: Mapping[str, str], reused: Mapping[str, str]) -> str:
    """`reasons` says why units run, and `reused` names the runs that have done the others."""
    causes = Counter(reasons[name] for name in units if name in reasons)
    runs = Counter(reused[name] for name in units if name in reused)
    parts = [f"run {progress.counted(n, 'unit')} ({why})" for why, n in causes.items()]
    parts += [f"reuse {progress.counted(n, 'unit')} from {run}" for run, n in runs.items()]
    return values.printable(", ".join(parts))


def report(built: Built) -> None:
    if built.steps is None:
        return
    reused = {name: origin.run for name, origin in built.origins.items()}
    for step, units in built.steps.graph.units.items():
        progress.say(f"{step}: {of_step(units, built.steps.reasons, reused)}")
