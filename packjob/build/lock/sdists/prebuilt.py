"""Pin the wheels that some torch extensions publish outside PyPI, one for each build of torch."""

import html
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from urllib.parse import unquote, urljoin

from packjob import progress
from packjob.build.lock.pypi.package_urls import prebuilt_address
from packjob.build.lock.sdists import cuda_builds
from packjob.build.lock.sdists.cuda_builds import Torch
from packjob.build.lock.target import Target
from packjob.errors import InputError
from packjob.pins import Environment, Package
from packjob.platforms import PLATFORMS
from packjob.store import downloads
from packjob.store.cache import Blob, Cache

_RELEASES = {
    "causal-conv1d": "https://github.com/Dao-AILab/causal-conv1d/releases/download",
    "flash-attn": "https://github.com/Dao-AILab/flash-attention/releases/download",
    "mamba-ssm": "https://github.com/state-spaces/mamba/releases/download",
}
# For each major version of CUDA, the names that releases have had for it.
_RELEASE_CUDAS = {"11": ("11", "118"), "12": ("12", "123", "122")}
_PYG = ("torch-cluster", "torch-scatter", "torch-sparse", "torch-spline-conv")
_PYG_INDEX = "https://data.pyg.org/whl"


@dataclass(frozen=True)
class Prebuilt:
    locked: Environment  # with all its packages but Debian's
    present: Mapping[str, str]
    target: Target
    cache: Cache
    earlier: Environment | None

    def instead_of(self, package: Package) -> Package:
        """Return the wheel that is published for a source archive, or else the archive."""
        is_known = package.name in _RELEASES or package.name in _PYG
        if package.is_wheel or package.source != "pypi" or not is_known:
            return package
        if (torch := Torch.of(self.locked, self.present)) is None:
            raise InputError(
                f"{package.name} is built for one version of torch, and the environment has none. "
                "Add torch to the requirements."
            )
        if package.name in _RELEASES and not torch.cuda:
            raise InputError(
                f"{package.name} needs a CUDA build of torch, and the environment has {torch}. "
                f"Lock a CUDA build, or take {package.name} out of the requirements."
            )
        if kept := self._kept(package, torch):
            return kept
        causes: list[str] = []
        search = self._in_releases if package.name in _RELEASES else self._on_pyg
        progress.say(f"  looking for a prebuilt {package.name} {package.version} for {torch}")
        for url in search(package, torch, causes):
            if blob := self._download(url, causes):
                return replace(package, source="url", file=url, sha256=blob.sha256)
        if torch.cuda and not cuda_builds.may_have_nvcc(self.locked):
            raise cuda_builds.no_nvcc(package, torch, causes)
        progress.say("  there is none, so it is built from source")
        return package

    def _kept(self, package: Package, torch: Torch) -> Package | None:
        if not self.earlier or Torch.of(self.earlier, self.present) != torch:
            return None
        for each in self.earlier.of("url"):
            is_same = (each.name, each.version) == (package.name, package.version)
            if is_same and each.is_prebuilt and self.target.rank(each.filename) is not None:
                return each
        return None

    def _in_releases(self, package: Package, torch: Torch, causes: list[str]) -> Iterator[str]:
        assert torch.cuda is not None
        major, python = torch.cuda.partition(".")[0], self.locked.python.minor.replace(".", "")
        abi = f"cp{python}m" if int(python[1:]) < 8 else f"cp{python}"
        tags = f"cp{python}-{abi}-linux_{PLATFORMS[self.locked.platform].machine}"
        stem = f"v{package.version}/{package.name.replace('-', '_')}-{package.version}"
        for cuda in dict.fromkeys(
            [*_RELEASE_CUDAS.get(major, [major]), torch.cuda.replace(".", "")]
        ):
            build = f"cu{cuda}torch{torch.minor}cxx11abi{str(torch.has_cxx11_abi).upper()}"
            yield f"{_RELEASES[package.name]}/{stem}+{build}-{tags}.whl"

    def _on_pyg(self, package: Package, torch: Torch, causes: list[str]) -> Iterator[str]:
        if torch.has_cxx11_abi != Torch.from_wheel(torch.version, torch.cuda).has_cxx11_abi:
            causes.append("PyG's wheels do not fit conda-forge's torch")
            return
        build = f"cu{torch.cuda.replace('.', '')}" if torch.cuda else "cpu"
        for version in dict.fromkeys([torch.version, f"{torch.minor}.0"]):
            page = f"{_PYG_INDEX}/torch-{version}+{build}.html"
            if (blob := self._download(page, causes)) is None:
                continue
            text = b"".join(self.cache.read(blob)).decode(errors="replace")
            links = (html.unescape(link) for link in re.findall(r"""href=["']([^"'#]+)""", text))
            offered = {}
            for url in (unquote(urljoin(page, link)) for link in links):
                name, *rest = (file := url.rpartition("/")[2]).split("-")
                fits = url.startswith("https://") and self.target.rank(file) is not None
                if fits and name.replace("_", "-") == package.name:
                    offered[rest[0].partition("+")[0]] = url
            if package.version in offered:
                yield offered[package.version]
            else:
                versions = ", ".join(offered) or "no version"
                causes.append(f"{page} has {versions} for Python {self.locked.python.minor}")

    def _download(self, url: str, causes: list[str]) -> Blob | None:
        if causes and not re.search(r": 40[34] | has ", causes[-1]):
            return None  # the host did not answer, and waiting for it again would take long
        name = url.rpartition("/")[2]
        try:
            return downloads.download(
                self.cache, name, [prebuilt_address(url)], None, progress.Meter()
            )
        except downloads.UnavailableError as error:
            causes += error.causes
            return None
