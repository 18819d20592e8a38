"""Run py-rattler's solver for one platform and a set of channels."""

import re
from collections.abc import Callable, Coroutine, Iterable, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, time
from typing import Any, TypeVar

import rattler
from rattler import MatchSpec, RepoDataRecord, exceptions

from packjob import progress
from packjob.build.lock.conda import loop
from packjob.build.lock.conda.channels import Channels
from packjob.build.lock.files.requirements import Line
from packjob.errors import InputError, PackjobError, check_disk_full, redacted
from packjob.pins import Package
from packjob.store import layout
from packjob.store.cache import Cache

Result = TypeVar("Result")

_NO_SUCH_CHANNEL = re.compile(r"could not find subdir 'noarch' in channel '([^']+)'")


class UnsolvableError(Exception):
    """Holds the solver's explanation."""


class Solver:
    def __init__(
        self, channels: Channels, subdir: str, machine: dict[str, str], cache: Cache
    ) -> None:
        """`machine` gives each virtual package, such as __glibc, as VERSION or VERSION=BUILD."""
        self._channels = channels
        self._subdirs: list[Any] = [subdir, "noarch"]
        self._gateway = rattler.Gateway(
            cache.root / layout.CONDA, client=rattler.Client.default_client()
        )
        self._virtual = [
            rattler.GenericVirtualPackage(
                rattler.PackageName(name),
                rattler.Version(version),
                rattler.BuildString(build or "0"),
            )
            for name, text in machine.items()
            for version, _, build in [text.partition("=")]
        ]

    def spec(self, line: Line) -> MatchSpec:
        channel, _, rest = line.text.rpartition("::")
        try:
            if channel:
                name = self._channels.name(re.sub(r"/(noarch|linux-\w+)$", "", channel))
                self._channels.include(name)
                return MatchSpec(f"{self._channels.addresses(name)[0]}::{rest}")
            return MatchSpec(rest)
        except (exceptions.InvalidMatchSpecError, exceptions.InvalidChannelError) as error:
            raise InputError(f"{line}: {error}. Write one like numpy=1.26 or numpy>=2.") from None

    def offers(self, specs: Sequence[MatchSpec]) -> list[RepoDataRecord]:
        found = self._wait(
            lambda urls: self._gateway.query(urls, self._subdirs, specs, recursive=False)
        )
        return [record for records in found for record in records]

    def solve(
        self, specs: Sequence[MatchSpec], keep: Sequence[Package], day: date | None = None
    ) -> list[RepoDataRecord]:
        """Solve with packages up to `day`. As in conda, a later channel is used only if needed."""
        hashes = {package.sha256 for package in keep}
        offered = self.offers([MatchSpec(f"{p.name}=={p.version}") for p in keep]) if keep else []
        kept = {r.name.normalized: r for r in offered if r.sha256 and r.sha256.hex() in hashes}

        def attempt(priority: rattler.ChannelPriority) -> list[RepoDataRecord]:
            return self._wait(
                lambda urls: rattler.solve(
                    urls,
                    specs,
                    gateway=self._gateway,
                    platforms=self._subdirs,
                    locked_packages=list(kept.values()),
                    virtual_packages=self._virtual,
                    channel_priority=priority,
                    exclude_newer=datetime.combine(day, time.max, UTC) if day else None,
                    timestamp_policy="allow-missing",
                )
            )

        if len(self._sources()) == 1:
            return attempt(rattler.ChannelPriority.Strict)
        with suppress(UnsolvableError):
            return attempt(rattler.ChannelPriority.Strict)
        return attempt(rattler.ChannelPriority.Disabled)

    def pin(self, record: RepoDataRecord) -> Package:
        if not record.sha256:
            raise PackjobError(
                f"{record.file_name}: the channel gives no sha256 to pin it by. Use another mirror."
            )
        names = {_bare(address): name for address, name in self._sources().items()}
        folder, subdir, _ = record.url.rsplit("/", 2)
        channel = names.get(_bare(record.channel or folder)) or self._channels.name(folder)
        file = f"{channel}/{subdir}/{record.file_name}"
        name, version = record.name.normalized, str(record.version)
        return Package("conda", name, version, file, record.sha256.hex())

    def _sources(self) -> dict[str, str]:
        """Return each channel's name by its URL. Only a channel's first mirror is used."""
        names: dict[str, str] = {}
        for name in self._channels.names:
            addresses = self._channels.addresses(name)
            # The URLs of "defaults" are separate channels, not mirrors.
            names |= dict.fromkeys(addresses if name == "defaults" else addresses[:1], name)
        return names

    def _wait(self, work: Callable[[list[str]], Coroutine[Any, Any, Result]]) -> Result:
        """Run a request on the channels' URLs. Old projects often list a channel that is gone."""
        try:
            return loop.wait(work(list(self._sources())))
        except exceptions.SolverError as error:
            raise UnsolvableError(redacted(str(error)).strip()) from None
        except (exceptions.GatewayError, exceptions.FetchRepoDataError) as error:
            check_disk_full(str(error))
            gone = _NO_SUCH_CHANNEL.search(str(error))
            if gone and (name := self._channels.drop(gone[1])):
                progress.say(f'  the channel "{name}" is not found, so it is left out')
                return self._wait(work)
            raise PackjobError(
                f"the conda channels ({', '.join(self._channels.names)}) cannot be read: "
                f"{redacted(str(error))}. Check their names, the network and your .condarc."
            ) from None


def closure(name: str, records: Iterable[RepoDataRecord]) -> list[str]:
    """Return the names of a solved package and of all its dependencies."""
    depends = {record.name.normalized: record.depends for record in records}
    found = [name]
    for each in found:
        needed = {re.split(r"[^\w.-]", spec)[0] for spec in depends[each]}
        found += sorted(needed & depends.keys() - set(found))
    return sorted(found)


def _bare(address: str) -> str:
    return redacted(f"{address}/").rstrip("/")
