"""Read the ranges and distributions of a sweep, and draw a distribution's values."""

import hashlib
import itertools
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from packjob.errors import InputError, suggestion

MAX_VALUES = 100_000
DIGITS = 6

EXAMPLES = {"range": "0, 5", "uniform": "0, 0.5", "log_uniform": "1e-5, 1e-2"}
_CALL = re.compile(rf"({'|'.join(EXAMPLES)}|loguniform)\s*\((.*)\)")


@dataclass(frozen=True)
class Distribution:
    low: float
    high: float
    is_log: bool
    written: str = ""  # as the user gave it, for messages

    def draws(self, name: str, count: int) -> list[str]:
        """Return distinct values. They depend only on the name, the limits and their position."""
        # A narrow interval needs more digits, or it would have too few values.
        spread = (self.high - self.low) / max(abs(self.low), abs(self.high))
        digits = DIGITS + max(0, -math.floor(math.log10(spread) + 0.5))
        found: dict[str, None] = {}
        for index in itertools.count():
            if len(found) == count:
                break
            bits = int.from_bytes(hashlib.sha256(f"{name} {index}".encode()).digest()[:6])
            value = float(f"{self._at(bits / 2**48):.{digits}g}")
            found[repr(min(max(value, self.low), self.high))] = None
        return list(found)

    def _at(self, fraction: float) -> float:
        low, high = map(math.log if self.is_log else float, (self.low, self.high))
        value = low + fraction * (high - low)
        return math.exp(value) if self.is_log else value


def of_table(table: dict[str, object], place: str) -> list[str] | Distribution:
    """Read a table such as `{range: [0, 5]}`, which has one key."""
    ((kind, limits),) = table.items()
    if kind not in EXAMPLES:
        raise InputError(
            f'{place}: "{kind}" is no kind of range. {suggestion(kind, EXAMPLES)} '
            "For fixed values, write [a, b]."
        )
    try:
        return _read(kind, limits if isinstance(limits, list) else [limits], kind)
    except ValueError as error:
        raise InputError(f"{place}: {error} Write {{{kind}: [{EXAMPLES[kind]}]}}.") from None


def of_flag(name: str, text: str) -> list[str] | Distribution:
    """Read a value such as `range(0,5)`. Any other stands for itself."""
    if not (found := _CALL.fullmatch(text)):
        return [text]
    kind = found[1].replace("loguniform", "log_uniform")
    try:
        return _read(kind, found[2].split(","), text)
    except ValueError as error:
        example = f"{name}={kind}({EXAMPLES[kind].replace(' ', '')})"
        raise InputError(
            f"--sweep: {name}={text}: {error} Write '{example}', or put text in double quotes."
        ) from None


def _read(kind: str, limits: Sequence[object], written: str) -> list[str] | Distribution:
    if kind == "range":
        return _whole_numbers(limits)
    try:
        low, high = (float(str(limit)) for limit in limits)
    except ValueError:
        raise ValueError("expected two numbers.") from None
    if not (math.isfinite(high - low) and high - low > 1e-9 * max(abs(low), abs(high), 1e-290)):
        raise ValueError("the second number must be larger than the first, and both finite.")
    if kind == "log_uniform" and low <= 0:
        raise ValueError("both numbers must be above 0.")
    return Distribution(low, high, kind == "log_uniform", written)


def _whole_numbers(limits: Sequence[object]) -> list[str]:
    try:
        numbers = range(*(int(str(limit)) for limit in limits))
    except (ValueError, TypeError):
        raise ValueError("expected whole numbers: a start, an end and perhaps a step.") from None
    if not numbers:
        raise ValueError("it has no values, since the end is left out.")
    if numbers[MAX_VALUES:]:
        raise ValueError(f"it has more than {MAX_VALUES:,} values.")
    return list(map(str, numbers))
