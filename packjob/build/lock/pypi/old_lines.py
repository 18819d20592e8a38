"""Find a replacement for a long-standing requirement that can no longer be met."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date

from packjob.build.lock.files.requirements import Line
from packjob.build.lock.history import History
from packjob.build.lock.imports import providers

_NAME = re.compile(r"[\w.-]+\s*(\[.*?\])?")
_PIN = re.compile(r"\s*={1,3}\s*((\d+\.\d+)[^\s;+,]*)(\+[\w.]+)?")
# These are on PyPI only to say that another name is meant.
PLACEHOLDERS = {"pytorch": "torch", "sklearn": "scikit-learn"}
# The usual one of the yanked versions, and the first day of one that is not yanked.
_YANKED = {"torchvision": ("0.2.1", date(2019, 5, 23))}


@dataclass(frozen=True)
class Replacement:
    text: str
    reason: str


def renamed(line: Line) -> Replacement | None:
    """Correct a line that names a module or a placeholder, and not its distribution."""
    name = PLACEHOLDERS.get(line.name or "") or providers.of_misnamed(line.name or "")
    if not name:
        return None
    rest = _NAME.sub("", line.text, 1) if name == "torch" else ""
    return Replacement(name + rest, "its name on PyPI")


def yanked(line: Line, day: date | None) -> Replacement | None:
    """Pin the version of a day whose versions were all yanked later, since only a pin gets it."""
    version, next_day = _YANKED.get(line.name or "", ("", date.min))
    if day is None or day >= next_day or line.is_exact:
        return None
    return Replacement(f"{line.name}=={version}", "the version of that time")


def earlier(line: Line, history: History) -> Iterator[Replacement]:
    for other in history.earlier_lines(line.name):
        yield Replacement(other.text, "as an earlier commit had it")


def loosened(line: Line) -> Iterator[Replacement]:
    """Yield ever looser forms of a line, which end with the bare name."""
    if not (line.name and (name := _NAME.match(line.text))) or "://" in line.text:
        return
    package, marker = name[0].strip(), "".join(line.text.partition(";")[1:]).split(" --")[0]
    if pin := _PIN.match(line.text, name.end()):
        yield Replacement(f"{package}=={pin[1]}{marker}", "the same version")
        yield Replacement(f"{package}=={pin[2]}.*{marker}", "the nearest version that fits")
    yield Replacement(package + marker, "any version that fits")
