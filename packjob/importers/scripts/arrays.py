"""Parse job array indexes, which have the same syntax in Slurm and LSF."""

import re
from dataclasses import dataclass
from typing import Self

from packjob.spec.sweeps.sweep import MAX_UNITS

_RANGE = re.compile(r"(\d{1,9})(?:-(\d{1,9})(?::0*([1-9]\d{0,8}))?)?")


@dataclass(frozen=True)
class Array:
    indexes: list[int]
    at_once: int | None

    @classmethod
    def parse(cls, text: str) -> Self:
        """Parse a list such as `1-19:2,25%4`."""
        listed, _, limit = re.sub(r"[\s\[\]]", "", text).partition("%")
        parts = [_RANGE.fullmatch(part) for part in listed.split(",")]
        ranges = [range(int(p[1]), int(p[2] or p[1]) + 1, int(p[3] or 1)) for p in parts if p]
        if len(ranges) < len(parts) or not all(ranges) or not re.fullmatch(r"\d{0,9}", limit):
            raise ValueError(f'"{text}" is not a list of indexes. Write one like 1-19:2,25%4.')
        if sum(map(len, ranges)) > MAX_UNITS:
            raise ValueError(f"a sweep has at most {MAX_UNITS:,} units. Import it in parts.")
        return cls(sorted({index for each in ranges for index in each}), int(limit or 0) or None)
