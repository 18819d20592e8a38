"""Parse Kubernetes quantities into thousandths, the smallest unit that it counts."""

import functools
import math
import re
from collections import Counter
from collections.abc import Mapping
from fractions import Fraction

ONE = 1000
MIB = ONE << 20

_SCALES = {
    **{unit: Fraction(1000) ** power for power, unit in enumerate([*"num", "", *"kMGTPE"], -3)},
    **{f"{unit}i": Fraction(1024) ** power for power, unit in enumerate("KMGTPE", 1)},
}
_QUANTITY = re.compile(r"([+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d{1,2})?)([a-zA-Z]*)")


@functools.cache
def parse(text: str) -> int:
    if not (match := _QUANTITY.fullmatch(text)) or match[2] not in _SCALES:
        raise ValueError(f'"{text[:40]}" is not a quantity')
    return math.ceil(Fraction(match[1]) * _SCALES[match[2]] * ONE)


def of(table: Mapping[str, str] | None) -> Counter[str]:
    """Parse a table of quantities by resource name."""
    return Counter({name: parse(text) for name, text in (table or {}).items()})
