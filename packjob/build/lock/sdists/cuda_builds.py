"""Describe the torch that an extension is built for, and explain a missing CUDA compiler."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

from packjob.build.lock import cuda
from packjob.errors import InputError
from packjob.pins import Environment, Package


@dataclass(frozen=True)
class Torch:
    version: str
    cuda: str | None
    has_cxx11_abi: bool

    @classmethod
    def of(cls, locked: Environment, present: Mapping[str, str]) -> Self | None:
        pinned = [p for p in locked.packages if p.name in ("torch", "pytorch")]
        package = next((p for p in pinned if p.source != "debian"), None)
        if (version := package.version if package else present.get("torch")) is None:
            return None
        public, _, local = version.partition("+")
        found = cuda.version(locked.packages, present)
        if named := re.match(r"cu(\d+)(\d)\b", local):
            found = f"{named[1]}.{named[2]}"
        elif re.search(r"[-+_](cpu|rocm)", package.filename if package else version):
            found = None
        elif package and package.source == "pypi" and public < "2" and "x86_64" in package.file:
            found = found or ("10.1" if _numbers(public) < (1, 5) else "10.2")  # within the wheel
        torch = cls.from_wheel(public, found)
        is_forge = package is not None and package.file.startswith("conda-forge/")
        return replace(torch, has_cxx11_abi=True) if is_forge else torch

    @classmethod
    def from_wheel(cls, version: str, cuda: str | None) -> Self:
        """Describe one of PyTorch's own builds, which changed their C++ ABI during 2.6."""
        is_new = _numbers(version) > (2, 6) or (_numbers(version), cuda) == ((2, 6), "12.6")
        return cls(version, cuda, is_new)

    @property
    def minor(self) -> str:
        return ".".join(map(str, _numbers(self.version)))

    @property
    def needs_pkg_resources(self) -> bool:
        """Return whether torch.utils.cpp_extension imports what setuptools 70 removed."""
        return _numbers(self.version) < (2, 4)

    def __str__(self) -> str:
        return f"torch {self.version} " + (
            f"with CUDA {self.cuda}" if self.cuda else "without CUDA"
        )


def may_have_nvcc(locked: Environment) -> bool:
    """Return whether a build may find nvcc. Only running it tells for a base or for Debian's."""
    names = {package.name for package in locked.of("conda")}
    return bool(locked.base or names & {"cuda-nvcc", "cuda-nvcc-tools", "cudatoolkit-dev"})


def no_nvcc(package: Package, torch: Torch | None, causes: Sequence[str] = ()) -> InputError:
    version = f"={torch.cuda}" if torch and torch.cuda else ""
    tried = "".join(f"\n  {cause}" for cause in causes)
    return InputError(
        f"{package.name} {package.version} has CUDA code, and the environment has no nvcc to "
        "compile it with."
        + (f" No prebuilt wheel for {torch} was found:{tried}\n" if causes else " ")
        + ("Pin versions that have one, or add" if causes else "Add")
        + f" `conda: [cuda-nvcc, cuda-libraries-dev, cuda-version{version}]` to the environment in "
        "packjob.yaml (CUDA 12 or later), or name a base that has nvcc. "
        "For a job without GPUs, lock a CPU build of torch."
    )


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)[:2]))
