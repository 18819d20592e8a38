"""Express what a step's units wait for as dependencies on earlier jobs and job arrays."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from packjob.backends import dependencies
from packjob.backends.dependencies import Awaited, Dependency
from packjob.backends.job_template import SUBMITTED

FILE = f"{SUBMITTED}/conditions"  # a line for each array, in the scheduler's syntax


@dataclass(frozen=True)
class Condition:
    done: list[str]  # the ids of jobs or whole arrays that have to succeed
    paired: list[str]  # the ids of arrays whose job of the same index has to succeed


class Conditions:
    def __init__(
        self, after: Sequence[Dependency], ids_of: Callable[[Dependency], Mapping[int, str]]
    ) -> None:
        """`ids_of` returns the job ids of an earlier batch, by position."""
        self._after, self._ids = after, {each.batch: ids_of(each) for each in after}
        self._arrays: dict[str, list[str]] = defaultdict(list)
        for ids in self._ids.values():
            for position in sorted(ids):
                self._arrays[_array_of(ids[position])].append(ids[position])
        # A site's limit on queued jobs may have held back some of the earlier ones.
        self.have_ids = all(each.units.keys() <= self._ids[each.batch].keys() for each in after)
        self._common = self._shortest(self._ids_of(dependencies.of_all(after)))

    def span(self, position: int, most: int) -> int:
        """Return how many units from a position on can form one array, up to `most`."""
        if not (own := self._own(position)):
            return next((n for n in range(most) if self._own(position + n)), most)
        arrays = [self._arrays[_array_of(each)] for each in own]
        count = len(arrays[0])
        is_paired = (
            count <= most
            and all(len(each) == count for each in arrays)
            and all(self._own(position + n) == [each[n] for each in arrays] for n in range(count))
        )
        return count if is_paired else 1

    def of(self, position: int, count: int) -> Condition:
        """Return the condition of an array that `span` has allowed."""
        own = self._own(position)
        if count == 1:
            return Condition([*self._common, *own], [])
        return Condition(self._common, list(map(_array_of, own)))

    def _own(self, position: int) -> list[str]:
        return self._ids_of(dependencies.of_one(self._after, position))

    def _ids_of(self, awaited: Iterable[Awaited]) -> list[str]:
        return [self._ids[each.batch][position] for each, position in awaited if self.have_ids]

    def _shortest(self, ids: list[str]) -> list[str]:
        """Name an array in place of all of its jobs."""
        wanted = set(ids)
        whole = {name for name, members in self._arrays.items() if wanted.issuperset(members)}
        return list(dict.fromkeys(_array_of(it) if _array_of(it) in whole else it for it in ids))


def _array_of(job_id: str) -> str:
    return re.split(r"\D", job_id)[0]
