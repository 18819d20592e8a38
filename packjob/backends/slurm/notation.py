"""Parse Slurm's notation for time limits, number ranges, host lists and GRES."""

import functools
import itertools
import math
import re
from typing import NamedTuple

from packjob.backends.inventory import check_count
from packjob.spec.parsing import quantities

_DEVICES = re.compile(r"(?:^|,)(gpu|shard|mps)(?![\w-])([^,(]*(?:\(null\)[^,(]*)?)(\(.*?\))?")
_COUNT = re.compile(r"(\d+)([KM]?)")
_SCALES = {"": 1, "K": 1 << 10, "M": 1 << 20}


class Gres(NamedTuple):
    is_share: bool  # shards and MPS are shares of GPUs
    model: str | None
    number: int
    indices: list[str]  # of the GPUs in use, if Slurm lists them
    loads: list[tuple[int, int]]  # each GPU's used and total shares, if Slurm lists them


@functools.cache
def numbers(ranges: str) -> list[str]:
    """Expand ranges: 08-10,12 gives 08, 09, 10 and 12."""
    return [
        str(number).zfill(len(first))
        for first, last in re.findall(r"(\d+)(?:-(\d+))?", ranges)
        for number in range(
            int(first), int(first) + check_count(int(last or first) - int(first)) + 1
        )
    ]


@functools.cache
def hosts(hostlist: str) -> list[str]:
    """Expand a host list: a[1-2]b,c gives a1b, a2b and c."""
    found: list[str] = []
    for item in re.findall(r"(?:[^,\[]|\[.*?\])+", hostlist):
        pieces = enumerate(re.split(r"[\[\]]", item))
        choices = [numbers(piece) if place % 2 else [piece] for place, piece in pieces]
        check_count(math.prod(map(len, choices)))
        found += map("".join, itertools.product(*choices))
    return found


@functools.cache
def gres(listing: str) -> list[Gres]:
    """Return the GPUs in a list such as gpu:a100:2(IDX:0,3),shard:3(3/4,0/4)."""
    found = []
    for name, fields, detail in _DEVICES.findall(listing):
        words = [word for word in fields.split(":") if word not in ("", "(null)", "no_consume")]
        indices = numbers(detail.partition("IDX:")[2])
        count = _COUNT.fullmatch(words[-1]) if words else None
        number = int(count[1]) * _SCALES[count[2]] if count else len(indices) or 1
        model = next(iter(words[:-1] if count else words), None)
        loads = [(int(used), int(most)) for used, most in re.findall(r"(\d+)/(\d+)", detail)]
        indices = indices or [str(place) for place, (used, _) in enumerate(loads) if used]
        found.append(Gres(name != "gpu", model, number, indices, loads))
    return found


@functools.cache
def seconds(limit: str) -> int | None:
    """Return a time limit in seconds, or None if it is unlimited."""
    if not limit[:1].isdigit():
        return None
    return quantities.seconds(limit if limit.count(":") > 1 else f"00:{limit}")
