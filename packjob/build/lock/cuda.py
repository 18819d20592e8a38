"""Find an environment's CUDA version, and the GPUs and drivers that can run it."""

import re
from collections.abc import Mapping, Sequence
from typing import TypeVar

from packjob.agent.gpus import Fit
from packjob.pins import Environment, Package

Value = TypeVar("Value")

_RUNTIMES = (
    *("nvidia-cuda-runtime", "nvidia-cuda-runtime-cu13", "nvidia-cuda-runtime-cu12"),
    *("nvidia-cuda-runtime-cu11", "cuda-version", "pytorch-cuda", "cudatoolkit", "cuda-toolkit"),
)
_MAJOR_IN_NAME = re.compile(r"(?:jax-cuda|cupy-cuda|nvidia-[\w-]+-cu)(1\d)\w*(?:-\w+)?")
_FRAMEWORKS = ("torch", "pytorch", "jaxlib", "tensorflow", "tensorflow-cpu")
_LARGE_LIBRARIES = ("nvidia-", "cuda-", "cudatoolkit", "cudnn", "libcu", "libnpp", "nccl", "triton")

# The driver that each CUDA version came with. One of the same major version runs most programs.
_DRIVERS = {
    "10.2": 440, "11.0": 450, "11.3": 465, "11.6": 510, "11.7": 515, "11.8": 520,
    "12.0": 525, "12.1": 530, "12.2": 535, "12.3": 545, "12.4": 550, "12.5": 555,
    "12.6": 560, "12.8": 570, "12.9": 575, "13.0": 580, "13.1": 590, "13.2": 595,
}  # fmt: skip
# From each CUDA version on: the lowest capability that PyTorch's builds support, and the first
# higher one that they do not. They contain no PTX, so a newer GPU cannot run them.
_TORCH = {
    "10.0": ("3.7", "8.0"),
    "11.0": ("3.7", "9.0"),
    "11.8": ("3.7", "10.0"),
    "12.0": ("5.0", "10.0"),
    "12.8": ("7.0", "13.0"),
    "13.0": ("7.5", "13.0"),
}
# The lowest capability that CUDA itself supports, and the lowest that JAX does.
_MIN_CAPABILITY = {"10.0": "3.0", "11.0": "3.5", "12.0": "5.0", "13.0": "7.5"}
_JAX = {"10.0": "5.2", "13.0": "7.5"}


def version(packages: Sequence[Package], present: Mapping[str, str]) -> str | None:
    """Return the CUDA version as MAJOR.MINOR.

    Other NVIDIA wheels have unrelated version numbers.
    """
    versions = {**present, **{p.name: p.version for p in packages if p.source != "debian"}}
    for name in _RUNTIMES:
        if name in versions:
            return ".".join([*versions[name].split("."), "0"][:2])
    builds = [p.filename for p in packages if p.name in _FRAMEWORKS]
    for text in [*builds, *(versions.get(name, "") for name in _FRAMEWORKS)]:
        if found := re.search(r"(?:\+cu|\+cuda|[-_]cuda)(1\d)\.?(\d)", text):
            return f"{found[1]}.{found[2]}"
    majors = (found[1] for found in map(_MAJOR_IN_NAME.fullmatch, sorted(versions)) if found)
    return next((f"{major}.0" for major in majors), None)


def fit(locked: Environment) -> Fit | None:
    if locked.cuda is None:
        return None
    names = {package.name for package in locked.packages if not _is_cpu_build(package)}
    least, below = _row(_MIN_CAPABILITY, locked.cuda), None
    if names & {"torch", "pytorch"}:
        least, below = _row(_TORCH, locked.cuda)
        # conda-forge's builds hold PTX, which the driver compiles for a newer GPU.
        below = None if "pytorch" in names else below
    if any(name.startswith("jax-cuda") for name in names):
        least = max(least, _row(_JAX, locked.cuda), key=float)
    major = locked.cuda.partition(".")[0]
    matching_driver = _row(_DRIVERS, locked.cuda)
    # Only from CUDA 11 on does a driver run the later minor versions.
    least_driver = matching_driver if major == "10" else _row(_DRIVERS, f"{major}.0")
    return Fit(locked.cuda, least_driver, matching_driver, least, below)


def newest_major(driver: str) -> int:
    """Return the newest major version of CUDA that a driver supports."""
    reached = [
        _numbers(cuda)[0] for cuda, least in _DRIVERS.items() if least <= _numbers(driver)[0]
    ]
    return max(reached, default=9)


def cpu_only(locked: Environment) -> Package | None:
    """Return a locked framework that cannot use a GPU, if there is one."""
    frameworks = [p for p in locked.packages if p.name in _FRAMEWORKS and p.source != "debian"]
    if locked.cuda is not None:
        return next(filter(_is_cpu_build, frameworks), None)
    # A base may hold CUDA's libraries, and so did PyTorch's own wheels before 1.13.
    bundled = any(p.name == "torch" and re.match(r"1\.[\d.]+$", p.version) for p in frameworks)
    return None if locked.base or bundled else next(iter(frameworks), None)


def libraries(locked: Environment) -> list[Package]:
    packages = locked.packages if locked.cuda else []
    return [p for p in packages if p.source != "debian" and p.name.startswith(_LARGE_LIBRARIES)]


def _is_cpu_build(package: Package) -> bool:
    return bool(re.search(r"[-+_]cpu", package.filename))


def _row(table: Mapping[str, Value], cuda: str) -> Value:
    """Return the row of the last version that is not above `cuda`, or else the first row."""
    reached = [key for key in table if _numbers(key) <= _numbers(cuda)]
    return table[reached[-1] if reached else next(iter(table))]


def _numbers(version: str) -> list[int]:
    return [int(part) for part in re.findall(r"\d+", version)]
