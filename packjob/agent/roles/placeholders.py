"""Fill in values such as {{port}}, which are known only once a unit's replicas have connected.

A plan keeps them as the user wrote them, and escapes any other text that looks like one.
"""

from __future__ import annotations

import re
from typing import Mapping

_PLACEHOLDER = re.compile(r"\{\{(task|port|addresses\.\w+|\{\{)\}\}")


def escaped(text: str) -> str:
    return _PLACEHOLDER.sub(lambda found: "{{{{}}" + found[0][2:], text)


def filled(text: str, values: Mapping[str, str]) -> str:
    return _PLACEHOLDER.sub(lambda found: "{{" if found[1] == "{{" else values[found[1]], text)
