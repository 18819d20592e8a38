"""List, read and move the files that jobs have left on a site."""

import os
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Self

from packjob.backends.job_status import State
from packjob.errors import PackjobError
from packjob.runs.fetch import listing
from packjob.runs.fetch.listing import JobFile, Rules
from packjob.runs.layout import RunLayout
from packjob.runs.record import RunRecord
from packjob.runs.unit import RunUnit, UnitStatus
from packjob.spec import outputs, paths
from packjob.transport import process
from packjob.transport.base import ExecCommand, Transport
from packjob.transport.process import Session

_SCRIPT = Path(__file__).with_suffix(".sh")


@dataclass(frozen=True)
class JobFiles:
    where: str
    _start: Callable[[Sequence[str]], AbstractContextManager[Session]]

    @classmethod
    def within(cls, transport: Transport, folder: str) -> Self:
        return cls(transport.name, partial(transport.session, folder))

    @classmethod
    def on_node(cls, transport: Transport, folder: str, exec_command: ExecCommand) -> Self:
        return cls("the job's node", partial(transport.exec_in_job, folder, exec_command))

    def stream(self, *words: str) -> AbstractContextManager[Session]:
        return self._start(process.script(_SCRIPT.read_text(), *words))

    def of_run(self, units: Sequence[UnitStatus], record: RunRecord) -> list[JobFile]:
        """List some units' files, the scheduler's own logs, and the checkpoints' folders."""
        stopped = [
            f"{'ended' if unit.state.is_final else 'held'} {unit.run_unit.prefix or '.'}"
            for unit in units
            if unit.state.is_final or unit.state == State.HELD
        ]
        action = "list-ended" if all(unit.state.is_final for unit in units) else "list-running"
        by_unit = defaultdict(list)
        for each in self._list(action, record, stopped):
            prefix = RunLayout.prefix_of(each.source)
            by_unit[prefix].append(replace(each, name=each.source.removeprefix(prefix)))
        common = _rules(record)
        own = {unit.run_unit.prefix: _of_unit(common, unit) for unit in units}
        rules = {"": next(iter(common.values()))} | own
        return [
            each
            for prefix in rules
            for each in listing.placed(by_unit[prefix], prefix, rules[prefix])
        ]

    def of_sandbox(self, unit: UnitStatus, record: RunRecord) -> list[JobFile]:
        scratch = f"{RunLayout.SCRATCH}/"
        found = (
            replace(each, name=scratch + each.source.removeprefix(scratch))
            for each in self._list("list-sandbox", record)
        )
        return listing.placed(found, unit.run_unit.prefix, _of_unit(_rules(record), unit))

    def locate(self, unit: RunUnit, path: str, in_any_attempt: bool) -> str | None:
        """Return the folder with the newest version of an output, also if the job was killed."""
        attempts = "any" if in_any_attempt else ""
        return self._call(["locate", unit.prefix or ".", path, attempts]) or None

    def has_ungathered(self) -> bool:
        """Return whether a killed job left its working folder, of which only outputs are listed."""
        return bool(self._call(["ungathered"]))

    def set_aside(self, folders: Mapping[str, str]) -> None:
        """Move the files of some units, by their prefixes, each into a folder of that unit."""
        self._call(["set-aside"], [f"{prefix or '.'} {aside}" for prefix, aside in folders.items()])

    def _list(self, action: str, record: RunRecord, lines: Sequence[str] = ()) -> list[JobFile]:
        kind = "d" if record.plan.checkpoint else "f"
        unit = f"{RunLayout.UNIT_PATTERN}({RunLayout.ATTEMPT_PATTERN}/)*"
        rows = self._call([action, kind, unit, RunLayout.internal_pattern(record.scheduler)], lines)
        return list(map(JobFile.parse, rows.split("\0")[:-1]))

    def _call(self, words: Sequence[str], lines: Sequence[str] = ()) -> str:
        with self.stream(*words) as session:
            # The end of its input would close the connection to the job's node.
            answer = (
                session.stdout.read() if words[0] == "list-sandbox" else session.communicate(lines)
            )
        if session.code:
            raise PackjobError(
                f"{self.where}: the run's folder cannot be used: {session.cause}. "
                "Check that it is still there, and within your quota."
            )
        return os.fsdecode(answer)


def _rules(record: RunRecord) -> dict[str | None, Rules]:
    """Return the rules by step."""
    return {each.plan.units[0].step: _rules_of_step(each) for each in record.by_step()}


def _rules_of_step(record: RunRecord) -> Rules:
    plan, submitted = record.plan, datetime.fromisoformat(record.created)
    run_inputs = [paths.place(path) for path in record.inputs if paths.run_input(path)]
    patterns = outputs.compiled(plan.outputs)
    return Rules(patterns, plan.checkpoint, run_inputs, int(submitted.timestamp()) * 10**9)


def _of_unit(by_step: dict[str | None, Rules], unit: UnitStatus) -> Rules:
    common = by_step[unit.run_unit.planned.step]
    return replace(
        common,
        run_inputs=[*common.run_inputs, *map(paths.place, unit.run_unit.attempt.inputs)],
        repeats=unit.run_unit.planned.repeat,
        attempt=unit.attempts,
        has_ended=unit.state.is_final,
    )
