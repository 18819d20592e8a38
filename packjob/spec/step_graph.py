"""Work out which units each unit of a pipeline waits for, and whose files it takes."""

import posixpath
from collections import defaultdict
from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass

from packjob.agent.selection import is_within
from packjob.errors import InputError
from packjob.spec.plan import Plan
from packjob.spec.steps.step import Best, Step
from packjob.spec.units import Unit


@dataclass(frozen=True)
class Link:
    """Connects the units of a step to those of an earlier step."""

    step: str  # the earlier one
    units: list[str]  # all of that step's
    paths: list[str]  # the outputs that are taken; none if the link only orders the steps
    pairs: dict[str, str] | None = None  # if so, each unit waits only for the one it maps to
    best: Best | None = None
    pattern: str | None = None  # by which the metric of `best` is read from stdout

    @property
    def takes_all(self) -> bool:
        """Whether a unit gets the files of every unit of a swept step."""
        return self.units != [self.step] and self.pairs is None and not self.best

    def sources(self, unit: str) -> Sequence[str]:
        return self.units if self.pairs is None else [self.pairs[unit]]

    def destination(self, source: str, path: str) -> str:
        """Return where a source's output is in the working folder."""
        return (
            posixpath.normpath(f"{source.replace(',', '/', 1)}/{path}") if self.takes_all else path
        )

    @property
    def destinations(self) -> list[str]:
        sources = self.units if self.takes_all else self.units[:1]
        return [self.destination(source, path) for source in sources for path in self.paths]


class Graph:
    """Each table is by a step's name, and in an order in which the steps can run."""

    def __init__(self, plan: Plan) -> None:
        self.plans = {each.step.name: each for each in plan.by_step() if each.step}
        self.units = {name: [u.name for u in each.units] for name, each in self.plans.items()}
        self.links = {
            name: self._links(each.step) for name, each in self.plans.items() if each.step
        }

    def with_earlier(self, names: Iterable[str]) -> set[str]:
        """Return these units, and all that they wait for, directly or not."""
        found = set(names)
        for step in reversed(self.links):
            own = found.intersection(self.units[step])
            for link in self.links[step] if own else ():
                found.update(link.units if link.pairs is None else map(link.pairs.__getitem__, own))
        return found

    def waiting_for(self, step: str, names: Set[str]) -> set[str]:
        """Return the units of a step that wait directly for any of these units."""
        links = self.links[step]
        if any(not names.isdisjoint(link.units) for link in links if link.pairs is None):
            return set(self.units[step])
        pairs = (pair for link in links for pair in (link.pairs or {}).items())
        return {name for name, earlier in pairs if earlier in names}

    def scores(self, step: str) -> list[str]:
        """Return the metrics by which later steps choose among the units of this one."""
        links = (link for each in self.links.values() for link in each)
        return sorted({link.best.metric for link in links if link.best and link.step == step})

    def _links(self, step: Step) -> list[Link]:
        links = [Link(name, self.units[name], []) for name in step.after]
        for name, paths in step.paths.items():
            best = step.best if step.best and step.best.step == name else None
            pairs = None if best else _matching_units(self.plans[step.name], self.plans[name])
            pattern = self.plans[name].metrics.get(best.metric) if best else None
            links.append(Link(name, self.units[name], _outermost(paths), pairs, best, pattern))
        return links


def _outermost(paths: list[str]) -> list[str]:
    if "." in paths:
        return ["."]
    return sorted({p for p in paths if not is_within(p, [each for each in paths if each != p])})


def _matching_units(plan: Plan, earlier: Plan) -> dict[str, str] | None:
    """Pair the units of two steps that sweep the same variables, in whichever order."""
    names = sorted(plan.swept)
    if names != sorted(earlier.swept) or not (plan.units[0].is_swept and earlier.units[0].is_swept):
        return None

    def values(unit: Unit) -> tuple[str | None, ...]:
        return tuple(map(unit.vars.get, names))

    by_name, by_values = {unit.short_name: unit for unit in earlier.units}, defaultdict(list)
    for unit in earlier.units:
        by_values[values(unit)].append(unit)
    found = {}
    for unit in plan.units:
        alike = (
            [by_name[unit.short_name]] if unit.short_name in by_name else by_values[values(unit)]
        )
        if len(alike) != 1:
            raise InputError(
                f"the step {unit.step} sweeps the same variables as {earlier.units[0].step}, which "
                f"has {'several units like' if alike else 'no unit'} {unit.short_name}. Give both "
                "the same `sweep`, or choose a unit with `best`."
            )
        found[unit.name] = alike[0].name
    return found
