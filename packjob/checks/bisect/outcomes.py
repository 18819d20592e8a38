"""Say how a job ended, in a form that can be compared with another job's end."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from packjob.agent.protocol import STDERR
from packjob.backends.job_status import State
from packjob.errors import InputError, suggestion
from packjob.runs.diagnosis import explain, tracebacks
from packjob.runs.results import rows, unit_files
from packjob.runs.results.problems import Problems
from packjob.runs.run import Run
from packjob.runs.unit import UnitStatus
from packjob.spec.templating.expressions import Expression

GOOD, MISSED = "good", "missed"
# What may differ between two reports of one error: paths, addresses and numbers.
_INCIDENTAL = re.compile(r"\S*/\S*|0x\w+|\d[\w.+-]*")


@dataclass(frozen=True)
class Outcome:
    kind: str  # GOOD, MISSED, or a text that is the same for two jobs that fail alike
    detail: str


@dataclass(frozen=True)
class Criterion:
    """A job is good if it is done, and its metrics meet the condition."""

    condition: Expression | None
    patterns: Sequence[str]  # more metrics, each as NAME=PATTERN

    @classmethod
    def parse(cls, text: str | None, patterns: Sequence[str]) -> Self:
        condition = None if text is None else Expression.parse(text, "--good")
        is_comparison = condition and condition.names and re.search("[<>]|[=!]=", condition.source)
        if text is not None and not is_comparison:
            raise InputError(
                f'--good: "{text}" is not a condition on a metric. Write one in quotes, such as '
                "--good 'accuracy > 0.9'."
            )
        return cls(condition, patterns)

    def check_metrics(self, run: Run) -> None:
        """Refuse a condition on a metric that a run which is done does not have."""
        known = {name for row in self._metrics(run) for name in row}
        for name in (
            it for it in (self.condition.names if self.condition else ()) if it not in known
        ):
            raise InputError(
                f'--good: run {run.path.name} has no metric "{name}". {suggestion(name, known)} '
                f"To read it from stdout, add --metric '{name}={name} (\\S+)'."
            )

    def outcome(self, run: Run, unit: UnitStatus) -> Outcome:
        if unit.state != State.DONE:
            return _failure(run, unit)
        if not (condition := self.condition):
            return Outcome(GOOD, "done")
        details = []
        for metrics in self._metrics(run):
            if lacking := [name for name in condition.names if name not in metrics]:
                return Outcome(text := f"no value of {lacking[0]}", text)
            details.append(", ".join(f"{name} = {metrics[name]:g}" for name in condition.names))
            if condition.evaluate(*(metrics[name] for name in condition.names)) != "true":
                return Outcome(MISSED, details[-1])
        return Outcome(GOOD, details[0])

    def _metrics(self, run: Run) -> list[dict[str, float]]:
        """Return the metrics of each repeat."""
        found = rows.gather(unit_files.of_run(run), self.patterns, Problems())
        values = ({"seconds": row.seconds, **row.metrics} for row in found)
        return [{name: it for name, it in each.items() if it is not None} for each in values]


def _failure(run: Run, unit: UnitStatus) -> Outcome:
    if unit.state in (State.CANCELLED, State.LOST):
        return Outcome(unit.state, f"the job was {unit.state}")
    finding = explain.explain(run, unit)
    error = tracebacks.exception(explain.log_tail(run, unit, STDERR))
    kind = f"{finding.cause} {unit.exit_code} {_INCIDENTAL.sub('', error)}"
    return Outcome(kind, error or finding.summary)
