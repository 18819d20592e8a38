"""The last day whose uploads uv may use, and the packages for which it differs."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from typing import Self

# uv's builds need these tools to be no older, whatever the project's age.
_BUILD_TOOLS = dict.fromkeys(["setuptools", "wheel"], date(2020, 1, 1))
_FIRST_STEP = timedelta(days=120)


@dataclass(frozen=True)
class Cutoff:
    day: date | None = None
    by_package: Mapping[str, date | None] = field(default_factory=dict)  # None: no limit

    def of(self, name: str) -> date | None:
        if self.day is None or name in self.by_package:
            return self.day and self.by_package[name]
        return max(self.day, _BUILD_TOOLS.get(name, self.day))

    def without(self, names: Iterable[str]) -> Self:
        return replace(self, by_package={**self.by_package, **dict.fromkeys(names)})

    def limiting(self, name: str | None) -> Self:
        return replace(self, by_package={k: v for k, v in self.by_package.items() if k != name})

    def extended(self, names: Iterable[str]) -> Self:
        """Move these packages' days later, twice as far each time, until today lifts the limit."""
        later: dict[str, date | None] = {}
        for name in names:
            if self.day and (day := self.of(name)):
                day += max(day - self.day, _FIRST_STEP)
                later[name] = day if day < date.today() else None
        return replace(self, by_package={**self.by_package, **later})

    def no_earlier_than(self, day: date) -> Self:
        return type(self)(max(self.day, day)) if self.day else self

    def flags(self) -> list[str]:
        if self.day is None:
            return []
        days = {name: self.of(name) for name in {*_BUILD_TOOLS, *self.by_package}}
        return [
            f"--exclude-newer={_end(self.day)}",
            *(f"--exclude-newer-package={name}={_end(days[name])}" for name in sorted(days)),
        ]


def _end(day: date | None) -> str:
    """uv would read a bare date in this machine's time zone."""
    return f"{day}T23:59:59Z" if day else "false"
