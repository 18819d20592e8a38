"""Say why a step's units run again, by comparing them with those of the step's last run."""

from collections.abc import Iterator
from functools import cached_property

from packjob import progress
from packjob.errors import PackjobError
from packjob.mappings import differing
from packjob.runs.run import Run
from packjob.spec.plan import Plan
from packjob.store.cache import Cache
from packjob.submission.bundle import JobBundle
from packjob.submission.job import Job
from packjob.submission.skip_done import matching
from packjob.submission.steps import code, fingerprints

NEW = "not run before"


class Comparison:
    def __init__(self, earlier: Run, plan: Plan, bundle: JobBundle, run: str, cache: Cache) -> None:
        assert plan.step is not None
        self._earlier, self._plan, self._bundle = earlier, plan, bundle
        self._run, self._cache, self._step = run, cache, plan.step
        self._then = next(
            each for each in earlier.record.by_step() if each.plan.units[0].step == plan.step.name
        )
        self._units = {unit.name: unit for unit in earlier.units}
        self._code_changes: dict[int, list[str]] = {}  # by the index of the earlier code

    def reason(self, job: Job) -> str | None:
        """Return None if the unit itself is the same, so only what it takes can have changed."""
        if (then := self._units.get(job.unit.name)) is None:
            return NEW
        changes = [] if then.record.content == job.image.config.digest else ["its image"]
        before = fingerprints.launch(then.planned, self._then.plan, self._then.run)
        if before != fingerprints.launch(job.unit, self._plan, self._run):
            is_same = then.planned.command == job.unit.command
            changes.append("a variable" if is_same else "its command")
        if (index := then.record.code) not in self._code_changes:
            self._code_changes[index] = list(self._changed_code(index))
        if changes := changes + self._code_changes[index] + self._shared_changes:
            return f"{progress.listed(changes)} {'have' if changes[1:] else 'has'} changed"
        return None

    @cached_property
    def _shared_changes(self) -> list[str]:
        then, now = self._then.plan, self._plan
        inputs = (fingerprints.inputs(self._then.inputs), fingerprints.inputs(self._bundle.inputs))
        keys = sorted(differing(map(fingerprints.settings, (then, now))))
        assert then.step is not None
        keys += differing({"best": it.best, "inputs": it.inputs} for it in (then.step, self._step))
        return [
            *(f"the input {path}" for path in sorted(differing(inputs))),
            *(f"`{key}`" for key in keys),
        ]

    def _changed_code(self, index: int) -> Iterator[str]:
        path, record = self._earlier.path, self._earlier.record
        try:
            whole = JobBundle.of_code(path, record, record.codes[index], self._cache).code
        except (PackjobError, OSError):
            return
        pair = (code.of_step(whole, self._then.plan, self._cache), self._bundle.code)
        if pair[0] != pair[1]:
            yield from matching.changed_files(*(self._cache.path(each.sha256) for each in pair))
