"""Values that are known only once a unit's replicas have met, such as {{port}}.

In a plan they stand as the user wrote them. Any other text that looks like one is escaped.
"""

from __future__ import annotations

import re
from typing import Mapping

_PLACE = re.compile(r"\{\{(task|port|addresses\.\w+|\{\{)\}\}")


def escaped(text: str) -> str:
    return _PLACE.sub(lambda found: "{{{{}}" + found[0][2:], text)


def filled(text: str, values: Mapping[str, str]) -> str:
    return _PLACE.sub(lambda found: "{{" if found[1] == "{{" else values[found[1]], text)
