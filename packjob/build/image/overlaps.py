"""Decide whose file an image has where two wheels have different ones at one path.

pip keeps the file of whichever it installs last, which can leave a mixture that does not import.
These rules affect an image's bytes, so they are part of the layer format.
"""

import itertools
import posixpath
import re
from collections.abc import Iterator, Sequence

from packjob import progress
from packjob.build.archives import elf
from packjob.build.archives.listing import Listing
from packjob.errors import InputError

# Wheels that stand in for each other. Each has all that those after it have.
FAMILIES = [
    [
        *("opencv-contrib-python", "opencv-contrib-python-headless"),
        *("opencv-python", "opencv-python-headless"),
    ],
    ["onnxruntime-training", "onnxruntime-gpu", "onnxruntime-openvino", "onnxruntime"],
    ["tensorflow-gpu", "tensorflow", "tensorflow-cpu", "tf-nightly-gpu", "tf-nightly"],
    ["tensorflow-estimator", "tf-estimator-nightly"],
    ["tensorboard", "tb-nightly"],
    ["keras", "keras-nightly"],
    ["pillow-simd", "pillow"],
    ["faiss-gpu-cu12", "faiss-gpu-cu11", "faiss-gpu", "faiss-cpu"],
    ["paddlepaddle-gpu", "paddlepaddle"],
    ["xgboost", "xgboost-cpu"],
    ["mmcv-full", "mmcv", "mmcv-lite"],
    ["mmpycocotools", "pycocotools"],
    ["nvidia-ml-py", "nvidia-ml-py3", "py3nvml", "pynvml"],
    ["progressbar2", "progressbar33", "progressbar"],
    ["pycryptodome", "pycrypto"],
    ["psycopg2-binary", "psycopg2"],
    ["box2d", "box2d-py", "box2d-kengz"],
    ["pygame-ce", "pygame"],
    ["soundfile", "pysoundfile"],
    ["pymupdf", "fitz"],
    ["python-dotenv", "dotenv"],
    ["python-slugify", "awesome-slugify", "slugify"],
    ["python-magic", "file-magic", "filemagic"],
    ["docker", "docker-py"],
    ["fpdf2", "fpdf"],
]

# What many wheels install at the top level by mistake, and no other code imports.
_STRAY = re.compile(
    r"(tests?|testing|unit_?tests|docs?|examples?|samples?|demos?|benchmarks?|scripts|tools|build"
    r"|tutorials?|notebooks)/|(setup|conftest|tests?|__init__|_?version)\.py$"
)
_FOR_CUDA = re.compile(r"(nvidia-.+?)(?:-cu(\d+))?")
# Two wheels are builds or forks of one package if they share this many modules, and this share.
_FORK_MODULES, _FORK_SHARE = 5, 0.8


_Outcome = tuple[Listing, Sequence[str]]  # a wheel, and the paths of it that are left out


def omitted(wheels: Sequence[Listing], cuda: str | None) -> dict[str, set[str]]:
    """Return the paths within site-packages to leave out, by wheel. Refuse a real conflict."""
    left_out: dict[str, set[str]] = {wheel.name: set() for wheel in wheels}
    for one, other in _pairs(wheels):
        gone = left_out[one.name] | left_out[other.name]
        shared = sorted(one.files.keys() & other.files.keys() - gone)
        differing = [path for path in shared if one.files[path] != other.files[path]]
        for loser, paths in _outcomes(one, other, differing, cuda):
            left_out[loser.name].update(paths)
    return left_out


def _pairs(wheels: Sequence[Listing]) -> list[tuple[Listing, Listing]]:
    """Return the pairs that share a path. In a family, the first of a pair is the fuller one."""
    ranks = {name: rank for family in FAMILIES for rank, name in enumerate(family)}
    ordered = sorted(wheels, key=lambda wheel: (ranks.get(wheel.name, 0), wheel.name))
    pairs = itertools.combinations(ordered, 2)
    return [(one, other) for one, other in pairs if not one.files.keys().isdisjoint(other.files)]


def _outcomes(
    one: Listing, other: Listing, differing: list[str], cuda: str | None
) -> Iterator[_Outcome]:
    code = [path for path in differing if _is_code(path)]
    if differing and any({one.name, other.name} <= set(family) for family in FAMILIES):
        yield _replacing(one, other, differing)
        return
    # An empty __init__.py yields to any other, and one that extends the path to one with code.
    for is_empty, wheel in itertools.product((True, False), (one, other)):
        paths = [
            p for p in code if wheel.is_placeholder(p) and not (is_empty and wheel.files[p][0])
        ]
        code = [path for path in code if path not in paths]
        yield wheel, paths
    if code:
        yield _decided(one, other, code, differing, cuda)


def _decided(
    one: Listing, other: Listing, code: list[str], differing: list[str], cuda: str | None
) -> _Outcome:
    builds = [_FOR_CUDA.fullmatch(wheel.name) for wheel in (one, other)]
    if builds[0] and builds[1] and builds[0][1] == builds[1][1]:
        # Most of their libraries have the CUDA version in their names, and both are needed.
        major = (cuda or "").partition(".")[0]
        is_first = builds[0][2] == major or (builds[1][2] != major and not builds[0][2])
        return other if is_first else one, differing
    small, large = sorted((one, other), key=lambda wheel: len(_modules(wheel)))
    common = len(_modules(small) & _modules(large))
    is_fork = common >= max(_FORK_MODULES, _FORK_SHARE * len(_modules(small)))
    if is_fork and large.name not in small.requires:
        return _replacing(large, small, code)
    for upper, lower in ((one, other), (other, one)):
        if lower.name in upper.requires:  # so pip installs it later, and its authors rely on that
            return lower, differing
    others = f" and {progress.counted(len(code) - 1, 'other file')}" if len(code) > 1 else ""
    raise InputError(
        f"{one.title} and {other.title} both install {code[0]}{others}, with different contents, "
        "so one of them would be broken. Remove the one that you do not need from your "
        "dependencies, or the package that requires it."
    )


def _replacing(winner: Listing, loser: Listing, shared: list[str]) -> _Outcome:
    """Leave out the loser's copy of the packages. Its metadata stays, for what requires it."""
    tops = {_top(path) for path in shared}
    paths = [p for p in loser.files if _top(p) in tops or _top(p).endswith(".libs")]
    names = ", ".join(sorted({_top(path) for path in shared if _is_code(path)} or tops))
    progress.say(f"  {names} comes from {winner.title}, and not from {loser.title} too")
    return loser, paths


def _modules(wheel: Listing) -> set[str]:
    return set(filter(_is_code, wheel.files))


def _is_code(path: str) -> bool:
    is_module = posixpath.splitext(path)[1] == ".py" or bool(elf.LIBRARY.search(path))
    return is_module and not _STRAY.match(path) and "/tests/" not in path


def _top(path: str) -> str:
    return path.partition("/")[0]
