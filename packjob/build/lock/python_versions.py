"""Choose the Python version of an environment."""

import re
from collections.abc import Callable

from packaging.specifiers import SpecifierSet

from packjob import progress
from packjob.build.lock.files.requirements import Line
from packjob.errors import InputError

# In order of preference: the first has wheels for the most packages, old and new.
MINORS = (12, 13, 11, 10, 9, 8, *range(14, 30), 7, 6)
_SEARCHED = 7  # later ones are taken only when nothing else is allowed

Patches = list[str]  # the allowed versions within one minor version


def allowed(requirement: Line | None) -> list[Patches]:
    """Return the minor versions that the requirement allows, most preferred first."""
    text = requirement.text if requirement else ""
    if re.fullmatch(r"[\d.]+", text):
        text = f"=={text}.*" if text.count(".") < 2 else f"=={text}"
    try:
        versions = SpecifierSet(text)
        found = [list(versions.filter(f"3.{minor}.{n}" for n in range(40))) for minor in MINORS]
    except ValueError:
        raise InputError(
            f'{requirement}: not a range of Python versions. Write one like ">=3.10".'
        ) from None
    if not any(found):
        raise InputError(
            f"{requirement}: this allows no Python from 3.6 on. "
            "Widen it, or set environment.python in packjob.yaml."
        )
    return [patches for patches in found if patches]


def best(minors: list[Patches], lacking: Callable[[str], float]) -> Patches:
    """Return the version for which the fewest packages lack a wheel.

    Old pins need an old Python.
    """
    if len(minors) == 1:
        return minors[0]
    counts = []
    for patches in minors[:_SEARCHED]:
        counts.append(lacking(patches[-1]))
        if not counts[-1]:
            break
    chosen = minors[counts.index(min(counts))]
    if chosen != minors[0]:
        minor = chosen[0].rpartition(".")[0]
        progress.say(f"  taking Python {minor}, because the pins have the most wheels for it")
    return chosen


def as_conda_spec(*minors: Patches) -> str:
    return "python " + "|".join(f">={patches[0]},<={patches[-1]}" for patches in minors)
