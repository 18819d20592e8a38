"""A submitted run. Its state is read from its files and its scheduler, and stored nowhere else."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator

from packjob import progress
from packjob.agent.protocol import SECRETS
from packjob.runs import backoff, batch_status, blockers
from packjob.runs.batch_status import BEING_SUBMITTED
from packjob.runs.layout import RunLayout
from packjob.runs.record import RunRecord
from packjob.runs.stored_run import StoredRun
from packjob.runs.unit import RunUnit, UnitStatus
from packjob.spec.step_graph import Graph


class Run(StoredRun):
    """Follows and cancels the jobs of the selected units."""

    def with_skipped(self) -> Iterator[tuple["Run", dict[str, str]]]:
        """Yield the runs that did the skipped or reused units, and then this one.

        With each comes a map from its units' names to their names in this run.
        """
        earlier: dict[str, dict[str, str]] = defaultdict(dict)
        for skipped in self.skipped:
            earlier[skipped.run][skipped.name_there] = skipped.name
        for unit in self.units:
            if origin := unit.record.reused:
                earlier[origin.run][origin.unit] = unit.name
        for name, units in earlier.items():
            if (self.path.with_name(name) / RunLayout.RECORD).exists():
                yield Run(self.path.with_name(name), list(units)), units
            else:
                count = progress.counted(len(units), "unit")
                progress.say(f"Run {name}, which did {count}, is gone.")
        if own := [unit.name for unit in self.units if not unit.record.reused]:
            yield (
                self.select(own) if len(own) < len(self.units) else self,
                dict(zip(own, own, strict=True)),
            )

    def status(self) -> list[UnitStatus]:
        self._refresh()
        found: dict[str, UnitStatus] = {}
        wanted = self._all_units if self.graph else self.units  # each may depend on any other
        for batch in _by_batch(unit for unit in wanted if unit.name not in self._ended):
            here = [unit for unit in batch if self.is_fetched(unit)]
            on_site = [unit for unit in batch if not self.is_fetched(unit)]
            for units in filter(None, [here, on_site]):
                found |= {unit.name: unit for unit in batch_status.read(self, units)}
        self._ended |= {name: unit for name, unit in found.items() if unit.exit_record}
        found = (
            self._with_blockers(self.graph, self._ended | found)
            if self.graph
            else self._ended | found
        )
        statuses = [found[unit.name] for unit in self.units]
        if self.record.plan.secrets:
            self._remove_secrets({unit.name for unit in statuses if unit.has_surely_ended})
        return statuses

    def follow(
        self,
        until: Callable[[UnitStatus], bool],
        on_status: Callable[[list[UnitStatus]], None] = lambda _: None,
    ) -> list[UnitStatus]:
        """Poll the status until `until` holds for every unit."""

        def is_final(units: list[UnitStatus]) -> bool:
            on_status(units)
            return all(map(until, units))

        return backoff.poll(self.status, is_final)

    def cancel(self) -> list[UnitStatus]:
        """Cancel the units, and return their status before that. Wait for a submission to end."""
        with self.locked():
            found = self.follow(lambda unit: unit.job_status != BEING_SUBMITTED)
            live = [unit.run_unit for unit in found if not unit.state.is_final]
            self._cancel(live, {unit.name for unit in found})
            if self.graph and len(found) == len(self._all_units):
                self.backend.cancel_steps([self.handles(batch)[0] for batch in _by_batch(live)])
            return found

    def _read(self, record: RunRecord | None = None) -> None:
        super()._read(record)
        self.graph = Graph(self.record.plan) if self.record.plan.steps else None
        self._ended = {u.name: UnitStatus.of_reused(u) for u in self._all_units if u.record.reused}
        self._removed: set[str] = set()  # the units whose jobs were cancelled behind a failure
        self._without_secrets: set[str] = set()

    def _cancel(self, units: list[RunUnit], over: Container[str]) -> None:
        """Cancel jobs, the last steps first. `over` has these units, and any that have ended."""
        kept = {unit.attempt.batch for unit in self._all_units if unit.name not in over}
        for batch in reversed(_by_batch(units)):
            self.backend.cancel(*self.handles(batch), batch[0].attempt.batch not in kept)

    def _with_blockers(self, graph: Graph, jobs: dict[str, UnitStatus]) -> dict[str, UnitStatus]:
        """A scheduler may keep a job behind a failure until all that it waits for have ended."""
        found = blockers.applied(graph, jobs)
        over = {name for name, unit in found.items() if unit.state.is_final}
        if needless := {name for name in over - self._removed if not jobs[name].state.is_final}:
            with self.lock_if_unchanged() as is_unchanged:
                if is_unchanged:
                    self._cancel([u for u in self._all_units if u.name in needless], over)
                    self._removed |= needless
        return found

    def _remove_secrets(self, ended: set[str]) -> None:
        """Remove those of the batches that have ended. Without the lock, they may be a retry's."""
        batches = self.record.batches
        live = {
            batches[u.attempt.batch].folder
            for u in self._all_units
            if u.name not in ended and not u.record.reused
        }
        over = {batch.folder for batch in batches} - live - self._without_secrets
        is_done_with_site = not self.is_in_place and all(map(self.is_fetched, self._all_units))
        if over and self.site_folder and not is_done_with_site:
            with self.lock_if_unchanged() as is_unchanged:
                if is_unchanged:
                    files = [f"{RunLayout.submitted(batch)}/{SECRETS}" for batch in over]
                    self.transport.run(self.site_folder, ["rm", "-f", *files])
                    self._without_secrets |= over


def _by_batch(units: Iterable[RunUnit]) -> list[list[RunUnit]]:
    batches = defaultdict(list)
    for unit in units:
        batches[unit.attempt.batch].append(unit)
    return list(batches.values())
