"""Search for the smallest set of differences that makes a job bad. This module runs nothing.

The differences are put in a row, and a binary search finds the shortest start of the row that is
bad. Its last difference is a cause. If the causes are not yet bad alone, the search goes on among
the differences before it.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Generic, TypeVar

Item = TypeVar("Item", bound=Hashable)


class Verdict(StrEnum):
    GOOD = "good"
    BAD = "bad"
    SKIPPED = "skipped"  # it cannot be built, or it fails in another way


@dataclass(frozen=True)
class Result(Generic[Item]):
    causes: list[Item]
    untested: list[Item]  # the commits just before the one among the causes; any may be to blame


class Search(Generic[Item]):
    """No difference gives the good job, and all of them give the bad one.

    `test` judges several mixtures at a time. A commit stands for itself and all earlier ones.
    """

    def __init__(
        self,
        test: Callable[[list[frozenset[Item]]], list[Verdict]],
        differences: Sequence[Item],
        commits: Sequence[Item],
        at_once: int,
    ) -> None:
        self._test, self._differences, self._at_once = test, list(differences), at_once
        self._commits = {commit: number for number, commit in enumerate(commits)}
        self._known = {frozenset(): Verdict.GOOD, self._mixture(differences): Verdict.BAD}

    def run(self) -> Result[Item]:
        causes = self._causes(self._differences)
        if Verdict.SKIPPED in self._known.values():
            # A cause may only have been needed to get past a mixture that was skipped.
            others = [each for each in causes if each not in self._commits]
            causes = self._reduced(self._causes([*self._up_to(causes), *reversed(others)]))
        ordered = [each for each in self._differences if each in causes]
        return Result(ordered, self._untested(ordered))

    def _causes(self, row: list[Item]) -> list[Item]:
        causes: list[Item] = []
        while row and self._verdicts([causes]) != [Verdict.BAD]:
            *row, cause = row[: self._shortest_bad(causes, row)]
            causes.append(cause)
            if cause in self._commits:
                row = [each for each in row if each not in self._commits]
        return causes

    def _shortest_bad(self, causes: list[Item], row: list[Item]) -> int:
        """Return the length of the shortest start of the row that is bad with the causes."""
        lengths, high = list(range(1, len(row))), len(row)
        while lengths:
            count = min(self._at_once, len(lengths))
            probes = sorted({lengths[len(lengths) * n // (count + 1)] for n in range(1, count + 1)})
            verdicts = self._verdicts([[*causes, *row[:length]] for length in probes])
            low = 0
            for length, verdict in zip(probes, verdicts, strict=True):
                if verdict == Verdict.BAD:
                    high = length
                    break
                # A skipped commit may hide the cause, so the commits around it are tried too.
                if verdict == Verdict.GOOD or row[length - 1] not in self._commits:
                    low = length
            lengths = [length for length in lengths if low < length < high and length not in probes]
        return high

    def _reduced(self, causes: list[Item]) -> list[Item]:
        """Try each cause alone, and then the causes without each one."""
        singles = [[cause] for cause in causes]
        without = [[other for other in causes if other != cause] for cause in causes]
        for start in range(0, 2 * len(causes) if causes[1:] else 0, self._at_once):
            subsets = [*singles, *without][start : start + self._at_once]
            for subset, verdict in zip(subsets, self._verdicts(subsets), strict=True):
                if verdict == Verdict.BAD:
                    return self._reduced(self._causes([*self._up_to(subset), *self._rest(subset)]))
        return causes

    def _untested(self, causes: list[Item]) -> list[Item]:
        found: list[Item] = []
        for commit in reversed(self._up_to(causes)[:-1]):
            if self._verdicts([[*self._rest(causes), commit]]) != [Verdict.SKIPPED]:
                break
            found.insert(0, commit)
        return found

    def _verdicts(self, mixtures: Sequence[Iterable[Item]]) -> list[Verdict]:
        keys = list(map(self._mixture, mixtures))
        if new := [key for key in dict.fromkeys(keys) if key not in self._known]:
            self._known |= zip(new, self._test(new), strict=True)
        return [self._known[key] for key in keys]

    def _mixture(self, differences: Iterable[Item]) -> frozenset[Item]:
        return frozenset([*(listed := list(differences)), *self._up_to(listed)])

    def _up_to(self, differences: Iterable[Item]) -> list[Item]:
        """Return the last commit among the differences, after all earlier ones."""
        last = max((self._commits.get(each, -1) for each in differences), default=-1)
        return list(self._commits)[: last + 1]

    def _rest(self, differences: Iterable[Item]) -> list[Item]:
        return [each for each in differences if each not in self._commits]
