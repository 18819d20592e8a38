"""Find the GPUs that each framework's build in a lock has code for.

The figures are from the projects' build scripts. Code for one capability also runs on the later
ones of the same major version, and PTX on every later one.
"""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple, TypeVar

from packjob import platforms
from packjob.pins import Environment, Package

Value = TypeVar("Value")

_IN_A_BUILD_NAME = re.compile(r"(?:\+cu|\+cuda|[-_]cuda)(1\d)\.?(\d)")
_PLUGIN = re.compile(r"(jax|cupy)-cuda(1\d)\w*(?:-plugin)?")

# Each table has a row for the version from which it applies.
_CUDA_OF_PYPI_TORCH = {
    "1.13": "11.7", "2.1": "12.1", "2.5": "12.4", "2.7": "12.6", "2.8": "12.8", "2.11": "13.0",
}  # fmt: skip
# By CUDA: the lowest capability of PyTorch's own builds, and the first that is too new for them.
_TORCH = {
    "10.0": ("3.7", "8.0"),
    "11.0": ("3.7", "9.0"),
    "11.8": ("3.7", "10.0"),
    "12.0": ("5.0", "10.0"),
    "12.8": ("7.5", "13.0"),
}
_TORCH_WITH_VOLTA = (["2", "8"], ["2", "9"], ["2", "10"])  # of those for CUDA 12.8 and 12.9
_TORCH_CHANNELS = ("pytorch", "pytorch-nightly")
_TORCH_ON_ARM = "8.0"
# By CUDA: the lowest capability.
_CUDA_ITSELF = {"10.0": "3.0", "11.0": "3.5", "12.0": "5.0", "13.0": "7.5"}
_JAX_WHEELS = {"10.0": "5.2", "13.0": "7.5"}
_XLA = {"10.0": "3.5", "12.0": "6.0", "13.0": "7.5"}  # TensorFlow, and conda-forge's jaxlib


class Build(NamedTuple):
    cuda: str
    least: str
    below: str | None = None


def of(locked: Environment) -> list[Build]:
    """Return the builds of a lock that has CUDA, or else one that stands for CUDA itself."""
    assert locked.cuda is not None
    return list(_frameworks(locked, locked.cuda)) or [_plain(locked.cuda)]


def cuda_in_name(text: str) -> str | None:
    """Return the CUDA version in a build's name, such as +cu118 or cuda129_mkl."""
    return f"{found[1]}.{found[2]}" if (found := _IN_A_BUILD_NAME.search(text)) else None


def is_for_cpus(package: Package) -> bool:
    return bool(re.search(r"[-+_]cpu", package.filename))


def is_for_amd(package: Package) -> bool:
    return "rocm" in package.filename


def row(table: Mapping[str, Value], version: str) -> Value:
    """Return the row of the last version that is not above `version`, or else the first row."""
    reached = [key for key in table if numbers(key) <= numbers(version)]
    return table[reached[-1] if reached else next(iter(table))]


def numbers(version: str) -> list[int]:
    return [int(part) for part in re.findall(r"\d+", version)]


def _frameworks(locked: Environment, usual: str) -> Iterator[Build]:
    for package in locked.packages:
        if package.source == "debian" or is_for_cpus(package) or is_for_amd(package):
            continue
        named = cuda_in_name(package.filename)
        if package.name == "torch":
            expected = row(_CUDA_OF_PYPI_TORCH, package.version).partition(".")[0]
            yield _torch(package, named or _runtime(locked, expected) or usual, locked.platform)
        elif package.name == "pytorch" and package.file.partition("/")[0] in _TORCH_CHANNELS:
            yield _torch(package, named or usual, locked.platform)
        elif package.name == "pytorch":  # conda-forge's has PTX, and all that its CUDA supports
            yield _plain(named or usual)
        elif package.name == "tensorflow" or (package.name == "jaxlib" and named):
            yield Build(named or usual, row(_XLA, named or usual))
        elif plugin := _PLUGIN.fullmatch(package.name):
            cuda = _runtime(locked, plugin[2]) or f"{plugin[2]}.0"
            yield Build(cuda, row(_JAX_WHEELS, cuda)) if plugin[1] == "jax" else _plain(cuda)


def _torch(package: Package, cuda: str, platform: str) -> Build:
    least, below = row(_TORCH, cuda)
    if cuda in ("12.8", "12.9") and package.version.split(".")[:2] in _TORCH_WITH_VOLTA:
        least = "7.0"
    return Build(cuda, least if platform == platforms.DEFAULT else _TORCH_ON_ARM, below)


def _plain(cuda: str) -> Build:
    return Build(cuda, row(_CUDA_ITSELF, cuda))


def _runtime(locked: Environment, major: str) -> str | None:
    """Return the version of the locked runtime wheel that has this major version."""
    wheels = (p for p in locked.packages if p.name.startswith("nvidia-cuda-runtime"))
    versions = (".".join(wheel.version.split(".")[:2]) for wheel in wheels)
    return next((version for version in versions if version.startswith(f"{major}.")), None)
