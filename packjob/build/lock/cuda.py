"""Find an environment's CUDA version, and the GPUs and drivers that can run it."""

import re
from collections.abc import Mapping, Sequence

from packjob.agent.gpus import Fit
from packjob.build.lock import gpu_builds
from packjob.build.lock.gpu_builds import numbers, row
from packjob.pins import Environment, Package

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
        if named := gpu_builds.cuda_in_name(text):
            return named
    majors = (found[1] for found in map(_MAJOR_IN_NAME.fullmatch, sorted(versions)) if found)
    return next((f"{major}.0" for major in majors), None)


def fit(locked: Environment) -> Fit | None:
    """Return what a GPU needs for all of the lock's frameworks, each with its own CUDA."""
    if locked.cuda is None:
        return None
    builds = gpu_builds.of(locked)
    newest = max((build.cuda for build in builds), key=numbers)
    least = max((build.least for build in builds), key=float)
    below = min((build.below for build in builds if build.below), key=float, default=None)
    major, matching_driver = newest.partition(".")[0], row(_DRIVERS, newest)
    # Only from CUDA 11 on does a driver run the later minor versions.
    least_driver = matching_driver if major == "10" else row(_DRIVERS, f"{major}.0")
    return Fit(newest, least_driver, matching_driver, least, below)


def newest_major(driver: str) -> int:
    """Return the newest major version of CUDA that a driver supports."""
    reached = [numbers(cuda)[0] for cuda, least in _DRIVERS.items() if least <= numbers(driver)[0]]
    return max(reached, default=9)


def cpu_only(locked: Environment) -> Package | None:
    """Return a locked framework that cannot use a GPU, if there is one."""
    frameworks = [p for p in locked.packages if p.name in _FRAMEWORKS and p.source != "debian"]
    if locked.cuda is not None:
        return next(filter(gpu_builds.is_for_cpus, frameworks), None)
    # A base may hold CUDA's libraries, and so did PyTorch's own wheels before 1.13.
    bundled = any(p.name == "torch" and re.match(r"1\.[\d.]+$", p.version) for p in frameworks)
    has_rocm = any(gpu_builds.is_for_amd(p) for p in locked.packages if p.source != "debian")
    return None if locked.base or bundled or has_rocm else next(iter(frameworks), None)


def libraries(locked: Environment) -> list[Package]:
    packages = locked.packages if locked.cuda else []
    return [p for p in packages if p.source != "debian" and p.name.startswith(_LARGE_LIBRARIES)]
