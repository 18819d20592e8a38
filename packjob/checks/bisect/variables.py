"""Work out which variable accounts for a difference in a command or in `env`.

A run keeps its texts with the variables filled in, so the templates are found by comparison.
"""

import os
import re
from collections.abc import Mapping, Set
from dataclasses import dataclass

from packjob.checks.bisect.ends import Difference
from packjob.checks.diff import Change


@dataclass(frozen=True)
class Template:
    parts: list[str]  # text and names of variables in turn

    def filled(self, values: Mapping[str, str]) -> str:
        return "".join(values[it] if n % 2 else it for n, it in enumerate(self.parts))


class Variables:
    def __init__(self, before: Mapping[str, str], after: Mapping[str, str]) -> None:
        self._before, self._after = before, after
        self._changes = {
            name: Change("variables", name, before[name], after[name])
            for name in sorted(before.keys() & after.keys())
            if before[name] != after[name]
        }
        self._used: list[set[str]] = []  # variables that cannot be told apart share a set

    @property
    def differences(self) -> list[Difference]:
        """List the variables that the templates use. Any other has no effect of its own."""
        return [tuple(self._changes[name] for name in sorted(names)) for names in self._used]

    def values(self, applied: Set[Difference]) -> dict[str, str]:
        new = (change.name for each in self.differences if each in applied for change in each)
        return {**self._before, **{name: self._after[name] for name in new}}

    def template(self, old: str, new: str, context: str = "") -> Template | None:
        """Return the template that gives both texts, if they differ only by the variables.

        `context` is what stands before them, which often has the variable's name.
        """
        parts: list[str] = []
        used = []
        while old != new:
            shared = len(os.path.commonprefix([old, new]))  # noqa: RUF071 (they are not paths)
            fitting = {
                name: start
                for name in self._changes
                if (start := self._start(name, old, new, shared)) is not None
            }
            if not fitting:
                return None
            names = self._likeliest(list(fitting), context + old[:shared])
            name, start = names[0], fitting[names[0]]
            parts += [old[:start], name]
            used.append(set(names))
            old, new = old[start + len(self._before[name]) :], new[start + len(self._after[name]) :]
            context = ""
        for together in used:
            joined = together.union(*(each for each in self._used if each & together))
            self._used = [*(each for each in self._used if not each & joined), joined]
        return Template([*parts, old])

    def _start(self, name: str, old: str, new: str, shared: int) -> int | None:
        """Return where the variable starts, if it explains the first difference in the texts."""
        before, after = self._before[name], self._after[name]
        start = shared - len(os.path.commonprefix([before, after]))  # noqa: RUF071
        fits = start >= 0 and old.startswith(before, start) and new.startswith(after, start)
        return start if fits else None

    def _likeliest(self, names: list[str], preceding: str) -> list[str]:
        """Prefer the longest values, and then the name that stands just before them."""

        def rank(name: str) -> tuple[int, bool]:
            is_named = f"_{_plain(preceding)}".endswith(f"_{_plain(name)}")
            return len(self._before[name]) + len(self._after[name]), is_named

        return [name for name in names if rank(name) == max(map(rank, names))]


def _plain(text: str) -> str:
    return "_".join(re.findall(r"[a-z0-9]*[a-z][a-z0-9]*", text.lower()))
