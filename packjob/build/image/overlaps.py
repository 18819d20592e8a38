"""Decide whose file an image has where two wheels have different ones at one path.

pip keeps the file of whichever it installs last, which can leave a mixture that does not import.
These rules affect an image's bytes, so they are part of the layer format.
"""

import functools
import itertools
import re
import tomllib
from collections.abc import Iterator, Sequence

from packjob import folders, progress
from packjob.build.archives import elf
from packjob.build.archives.listing import Listing
from packjob.errors import InputError

# What many wheels install at the top level by mistake, and no other code imports.
_STRAY = re.compile(
    r"(tests?|testing|unit_?tests|docs?|examples?|samples?|demos?|benchmarks?|scripts|tools|build"
    r"|tutorials?|notebooks)/|(setup|conftest|tests?|__init__|_?version)\.py$"
)
_FOR_CUDA = re.compile(r"(nvidia-.+?)(?:-cu(\d+))?")
# Two wheels are builds or forks of one package if they share this many modules, and this share.
_FORK_MODULES, _FORK_SHARE = 4, 0.8


_Outcome = tuple[Listing, Sequence[str]]  # a wheel, and the paths of it that are left out


def omitted(wheels: Sequence[Listing], cuda: str | None) -> dict[str, set[str]]:
    """Return the paths within site-packages to leave out, by wheel. Refuse a real conflict."""
    left_out: dict[str, set[str]] = {wheel.name: set() for wheel in wheels}
    # In a family, the first of a pair is the one to keep.
    ranks = {name: rank for family in _families() for rank, name in enumerate(family)}
    ordered = sorted(wheels, key=lambda wheel: (ranks.get(wheel.name, 0), wheel.name))
    for one, other in itertools.combinations(ordered, 2):
        shared = (one.files.keys() & other.files.keys()) - left_out[one.name] - left_out[other.name]
        if differing := sorted(path for path in shared if one.files[path] != other.files[path]):
            for loser, paths in _outcomes(one, other, differing, wheels, cuda):
                left_out[loser.name].update(paths)
    return left_out


@functools.cache
def _families() -> list[list[str]]:
    return list(tomllib.loads((folders.IMAGES / "base/families.toml").read_text())["families"])


def _outcomes(
    one: Listing, other: Listing, differing: list[str], wheels: Sequence[Listing], cuda: str | None
) -> Iterator[_Outcome]:
    code = [path for path in differing if _is_code(path)]
    if any({one.name, other.name} <= set(family) for family in _families()):
        yield _replacing(one, other, differing)
        return
    # An empty __init__.py yields to any other, and one that extends the path to one with code.
    for is_empty, wheel in itertools.product((True, False), (one, other)):
        paths = [
            p for p in code if wheel.is_placeholder(p) and not (is_empty and wheel.files[p][0])
        ]
        code = [path for path in code if path not in paths]
        yield wheel, paths
    if not code:
        return
    if loser := _for_another_cuda(one, other, cuda):
        yield loser, differing
    elif _are_forks(one, other):  # of which the build for GPUs is the larger
        larger, smaller = sorted((one, other), key=lambda wheel: -wheel.size)
        yield _replacing(larger, smaller, code)
    elif loser := _required(one, other, wheels) or _required(other, one, wheels):
        yield loser, differing
    else:
        others = f" and {progress.counted(len(code) - 1, 'other file')}" if len(code) > 1 else ""
        raise InputError(
            f"{one.title} and {other.title} both install {code[0]}{others}, with different "
            "contents, so one of them would be broken. Remove the one that you do not need from "
            "your dependencies, or the package that requires it."
        )


def _for_another_cuda(one: Listing, other: Listing, cuda: str | None) -> Listing | None:
    """Of two builds of a library of NVIDIA's, return the one that is not for the lock's CUDA.

    Both are needed, since most of their files have the version in their names.
    """
    first, second = _FOR_CUDA.fullmatch(one.name), _FOR_CUDA.fullmatch(other.name)
    if not first or not second or first[1] != second[1]:
        return None
    major = (cuda or "").partition(".")[0]
    # From CUDA 13, most names have no suffix.
    return other if first[2] == major or (second[2] != major and not first[2]) else one


def _are_forks(one: Listing, other: Listing) -> bool:
    modules = [set(filter(_is_code, wheel.files)) for wheel in (one, other)]
    fewest = min(map(len, modules))
    return len(modules[0] & modules[1]) >= max(_FORK_MODULES, _FORK_SHARE * fewest)


def _required(upper: Listing, lower: Listing, wheels: Sequence[Listing]) -> Listing | None:
    """Return `lower` if `upper` depends on it. Then pip installs `upper` last, as is intended."""
    reached: set[str] = set()
    found = upper.requires
    while found:
        reached |= found
        found = {name for each in wheels if each.name in found for name in each.requires} - reached
    return lower if lower.name in reached else None


def _replacing(winner: Listing, loser: Listing, shared: list[str]) -> _Outcome:
    """Leave out the loser's copy of the packages. Its metadata stays, for what requires it."""
    tops = {_top(path) for path in shared}
    paths = [p for p in loser.files if _top(p) in tops or _top(p).endswith(".libs")]
    names = ", ".join(sorted({_top(path) for path in shared if _is_code(path)} or tops))
    progress.say(f"  {names} comes from {winner.title}, and not from {loser.title} too")
    return loser, paths


def _is_code(path: str) -> bool:
    is_module = path.endswith(".py") or bool(elf.LIBRARY.search(path))
    return is_module and not _STRAY.match(path) and "/tests/" not in path


def _top(path: str) -> str:
    return path.partition("/")[0]
