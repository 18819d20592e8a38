"""Choose the Python version of an environment."""

import re
from collections.abc import Callable
from datetime import date, timedelta

from packaging.specifiers import SpecifierSet

from packjob import progress
from packjob.build.lock.files.requirements import Line
from packjob.errors import InputError

# In order of preference: the first has wheels for the most packages, old and new.
MINORS = (12, 13, 11, 10, 9, 8, 7, 6, *range(14, 30))
_SEARCHED = 9  # later ones are taken only when nothing else is allowed
_RELEASES = {6: date(2016, 12, 23), 7: date(2018, 6, 27)}  # later ones came each October
_UNTIL_COMMON = timedelta(days=420)  # from a release until projects use it
_UNTIL_WHEELS = timedelta(days=180)  # from a release until most packages have wheels for it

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


def for_project(minors: list[Patches], day: date, named: int | None, least: int) -> list[Patches]:
    """Order the versions for a project of a certain day.

    First comes the one that its instructions name, or that was common then. Older ones follow,
    then newer ones, and last those below `least`, which cannot run its code.
    """
    common = [minor for minor in MINORS if _released(minor) + _UNTIL_COMMON <= day]
    usual = named or min(max(common, default=0), MINORS[0])

    def rank(patches: Patches) -> tuple[bool, bool, int]:
        minor = minor_of(patches[0])
        return minor < least, minor > usual, abs(minor - usual)

    return sorted(minors, key=rank)


def first_day_with_wheels(version: str) -> date:
    return min(_released(minor_of(version)) + _UNTIL_WHEELS, date.today())


def best(minors: list[Patches], lacking: Callable[[str, float], float]) -> Patches:
    """Return the version for which the fewest packages lack a wheel.

    Old pins need an old Python. `lacking` may stop counting at its second argument.
    """
    if len(minors) == 1:
        return minors[0]
    counts: list[float] = []
    for patches in minors[:_SEARCHED]:
        counts.append(lacking(patches[-1], min(counts, default=float("inf"))))
        if not counts[-1]:
            break
    chosen = minors[counts.index(min(counts))]
    if chosen != minors[0]:
        minor = chosen[0].rpartition(".")[0]
        progress.say(f"  taking Python {minor}, because the pins have the most wheels for it")
    return chosen


def as_conda_spec(*minors: Patches) -> str:
    return "python " + "|".join(f">={patches[0]},<={patches[-1]}" for patches in minors)


def minor_of(version: str) -> int:
    return int(version.split(".")[1])


def _released(minor: int) -> date:
    return _RELEASES.get(minor, date(2011 + minor, 10, 15))
