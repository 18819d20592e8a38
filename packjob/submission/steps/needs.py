"""Write down what a step's units need of earlier steps: for the scheduler, and for receive.sh."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from packjob.agent.protocol import NEEDS, RECEIVE_SCRIPT
from packjob.backends import dependencies
from packjob.backends.dependencies import Dependency
from packjob.runs.layout import RunLayout
from packjob.spec.step_graph import Link
from packjob.submission.job import BuiltSteps, Job, Placement

_ALL = "*"


class StepNeeds:
    def __init__(self, step: str, steps: BuiltSteps, placed: Mapping[str, Placement]) -> None:
        """`placed` has every unit whose job has yet to end."""
        self.links, self._reused, self._placed = steps.graph.links[step], steps.reused, placed
        patterns = steps.graph.plans[step].metrics
        # What later steps compare, each metric with its pattern if it has one.
        self.scores = {metric: patterns.get(metric) for metric in steps.graph.scores(step)}

    @property
    def destinations(self) -> list[str]:
        return [path for link in self.links for path in link.destinations]

    def in_order(self, jobs: Sequence[Job]) -> list[Job]:
        """Order jobs as their matching units are, so that one job array can wait for another."""
        paired = [link.pairs for link in self.links if link.pairs]
        return sorted(
            jobs, key=lambda job: [self._placed.get(it[job.unit.name], ()) for it in paired]
        )

    def after(self, positions: Mapping[str, int]) -> list[Dependency]:
        """Return the dependencies of a batch, from its units' positions."""
        found = []
        for link in self.links:
            units: dict[tuple[str, bool], dict[int, str]] = defaultdict(dict)
            pairs: dict[tuple[str, bool], dict[int, int]] = defaultdict(dict)
            for name, source in self._sources(link, list(positions)):
                if place := self._placed.get(source):
                    units[place.batch, place.is_submitted][place.position] = source
                    pairs[place.batch, place.is_submitted][positions.get(name, 0)] = place.position
            found += [
                Dependency(key[0], units[key], pairs[key] if link.pairs else None, key[1])
                for key in units
            ]
        return found

    def files(self, names: Sequence[str]) -> dict[str, str]:
        """Return the script and its table, in which all units are checked before any is taken."""
        waits = [
            (name, "wait", self._folder(source))
            for link in self.links
            for name, source in self._sources(link, names)
            if source not in self._reused
        ]
        takes = [row for link in self.links for row in self._takes(link, names)]
        table = "".join("\t".join(row) + "\n" for row in [*waits, *takes])
        return {RECEIVE_SCRIPT: dependencies.receive_script(), NEEDS: table}

    def _takes(self, link: Link, names: Sequence[str]) -> Iterator[tuple[str, ...]]:
        if link.best:
            yield from ((_ALL, "compare", self._folder(source)) for source in link.units)
            yield _ALL, link.best.goal, link.best.metric, link.step
            yield from ((_ALL, "take", "best", path, path) for path in link.paths)
            return
        for name, source in self._sources(link, names):
            for path in link.paths:
                yield name, "take", self._folder(source), path, link.destination(source, path)

    def _sources(self, link: Link, names: Sequence[str]) -> list[tuple[str, str]]:
        """Pair each unit, or all of them together, with each unit that it waits for."""
        if link.pairs:
            return [(name, link.pairs[name]) for name in names]
        return [(_ALL, source) for source in link.units]

    def _folder(self, unit: str) -> str:
        return f"{RunLayout.REUSED if unit in self._reused else RunLayout.UNITS}/{unit}"
