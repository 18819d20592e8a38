"""Fetch a lock's files from their sources."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from packjob.build.lock import local, package_files, tools
from packjob.build.lock.environment_spec import EnvironmentSpec
from packjob.build.lock.files.requirements import Requirements
from packjob.build.lock.package_files import Addresses, Locate
from packjob.errors import PackjobError
from packjob.pins import Environment, Package, Source
from packjob.store.cache import Cache, MismatchError
from packjob.store.oci import Image

if TYPE_CHECKING:
    from packjob.build.lock.pypi.uv import Uv


@dataclass(frozen=True)
class Sources:
    """Fetches a lock's files into the cache, using this user's mirrors and indexes."""

    spec: EnvironmentSpec
    locked: Environment
    cache: Cache
    offline: bool = False
    from_scratch: bool = False  # nothing that Nix has built on this machine may be used
    clock: Path | None = None  # libfaketime, which shows source builds another date

    def fetch(self, packages: Sequence[Package]) -> None:
        missing = package_files.lacking(self.cache, packages)
        for package in (package for package in missing if package.source == "local"):
            self._copy(package)
        if not (remote := [package for package in missing if package.source != "local"]):
            return
        self._check_online(f"{len(remote)} of the packages, such as {remote[0].filename}")

        from packjob.build.lock.pypi import git

        for package in (package for package in remote if package.source == "git"):
            git.archive(package.file, self.uv.logins(), self.cache, package.sha256)
        package_files.fetch(self.cache, [p for p in remote if p.source != "git"], self._locate)

    def base(self) -> Image | None:
        if (base := self.locked.base) is None:
            return None
        if image := Image.cached(self.cache, base.digest):
            return image
        if base.is_built_here:
            raise PackjobError(
                f"the image that {base.name} gave is not on this machine, and a Dockerfile does "
                "not build to the same bytes twice. Run `packjob lock` to build and pin a new one; "
                "to share one, push it and name it as environment.base."
            )
        self._check_online(f"the base image {base.name}")

        from packjob.store.registry.pull import pull
        from packjob.store.registry.reference import Reference

        reference = replace(Reference.parse_source(base.name, "the lock"), digest=base.digest)
        return pull(self.cache, reference, self.locked.platform)

    def _locate(self, packages: Sequence[Package]) -> Addresses:
        table: dict[Source, Locate] = {
            "debian": self._in_debian,
            "conda": self._in_channels,
            "pypi": self._on_indexes,
            "url": self._at_addresses,
        }
        addresses: Addresses = {}
        for source in sorted({package.source for package in packages}):
            addresses |= table[source]([p for p in packages if p.source == source])
        return addresses

    def _in_debian(self, packages: Sequence[Package]) -> Addresses:
        from packjob.build.lock.debian import mirrors

        assert self.locked.debian is not None
        return mirrors.locate(packages, self.locked.debian)

    def _in_channels(self, packages: Sequence[Package]) -> Addresses:
        from packjob.build.lock.conda.channels import Channels

        named = [
            line.text.rpartition("::")[0] for line in self._requested.conda if "::" in line.text
        ]
        return Channels(self.spec.folder, self._requested.channels + named).locate(packages)

    def _on_indexes(self, packages: Sequence[Package]) -> Addresses:

        from packjob.build.lock.pypi import package_urls

        return package_urls.on_indexes(packages, self.uv)

    def _at_addresses(self, packages: Sequence[Package]) -> Addresses:
        """Resolve URL packages again. A URL may contain a token, so the lock does not store it."""
        from packjob.build.lock.pypi import package_urls, solver

        addresses = {p: [package_urls.prebuilt_address(p.file)] for p in packages if p.is_prebuilt}
        if others := [package for package in packages if package not in addresses]:
            uv = replace(self.uv, interpreter=tools.python(self.locked, self.cache, self.fetch))
            entries = package_urls.direct(uv)
            if not {package.name for package in others} <= {entry["name"] for entry in entries}:
                entries = solver.solve(uv, self.locked.distributions, {})
            addresses |= package_urls.matched(others, entries, uv)
        return addresses

    def _copy(self, package: Package) -> None:
        content = local.content(self.spec.folder, package.file, local.asks_git(self.locked))
        try:
            self.cache.add(content, package.sha256)
        except MismatchError:
            raise PackjobError(f"{package.file} changed since it was locked. Lock again.") from None

    def _check_online(self, lacking: str) -> None:
        if self.offline:
            raise PackjobError(
                f"--offline: the cache lacks {lacking}. Run `packjob build` once with a network."
            )

    @functools.cached_property
    def _requested(self) -> Requirements:
        return self.spec.requirements()

    @functools.cached_property
    def uv(self) -> "Uv":
        from packjob.build.lock.debian import system
        from packjob.build.lock.pypi.repairs import RepairingUv
        from packjob.build.lock.target import Target

        locked, folder = self.locked, self.spec.folder
        libc = locked.base.libc if locked.base else system.definition().glibc
        target = Target(locked.platform, libc, locked.python.version)
        return RepairingUv(
            self._requested, folder, target, self.cache, build_tools=self.spec.keys.build_tools
        )
