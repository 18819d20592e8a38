"""Python itself and the libraries under it, from conda-forge."""

import asyncio
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import rattler
import yaml
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from rattler import exceptions

from packjob.errors import InputError, PackjobError, redacted
from packjob.lock.debian import base
from packjob.lock.pins import Environment, Package, Python
from packjob.lock.supply import Addresses
from packjob.store.cache import Cache

CHANNEL = "conda-forge"
# In order of preference: first the version that has wheels for the most, old and new.
MINORS = (12, 13, 11, 10, 9, 8, *range(14, 30))


def resolve(
    wish: str | None, previous: Environment | None, cache: Cache
) -> tuple[Python, list[Package]]:
    allowed = _allowed(wish)
    if previous and previous.python.version in allowed:
        return previous.python, previous.of("conda")

    records = _solve(f"python {_preferred(allowed)}", cache)
    python = next(record for record in records if record.name.normalized == "python")
    usual = "lib/python{}.{}/site-packages".format(*str(python.version).split("."))
    return Python(str(python.version), python.python_site_packages_path or usual), [
        Package(
            source="conda",
            name=record.name.normalized,
            version=str(record.version),
            file=f"{CHANNEL}/{record.subdir}/{record.file_name}",
            sha256=_sha256(record),
        )
        for record in records
    ]


def locate(packages: Sequence[Package]) -> Addresses:
    settings = _settings()
    addresses = {}
    for package in packages:
        channel, subdir, filename = package.file.rsplit("/", 2)
        addresses[package] = [f"{_address(channel, settings)}/{subdir}/{filename}"]
    return addresses


def _allowed(wish: str | None) -> SpecifierSet:
    if wish and re.fullmatch(r"[\d.]+", wish):
        wish = f"=={wish}.*" if wish.count(".") == 1 else f"=={wish}"
    try:
        return SpecifierSet(wish or "")
    except InvalidSpecifier:
        raise InputError(
            f'requires-python: "{wish}" is not a range of versions. Write one like ">=3.10".'
        ) from None


def _preferred(allowed: SpecifierSet) -> str:
    """The range narrowed to one minor version, as conda writes it."""
    for minor in MINORS:
        if patches := [n for n in range(100) if f"3.{minor}.{n}" in allowed]:
            return f">=3.{minor}.{patches[0]},<=3.{minor}.{patches[-1]}"
    raise InputError(
        f'requires-python: "{allowed}" allows no Python from 3.8 on. '
        "Widen it, or set environment.python in packjob.yaml."
    )


def _solve(spec: str, cache: Cache) -> list[rattler.RepoDataRecord]:
    address = _address(CHANNEL, _settings())
    target = {"__unix": "0", "__linux": "4.18", "__glibc": base.definition().glibc}
    solving = rattler.solve(
        [address],
        [spec],
        gateway=rattler.Gateway(cache.root / "conda", client=rattler.Client.default_client()),
        platforms=["linux-64", "noarch"],
        virtual_packages=[
            rattler.GenericVirtualPackage(
                rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0")
            )
            for name, version in target.items()
        ],
    )
    try:
        return asyncio.run(solving)
    except exceptions.SolverError as error:
        raise InputError(
            f"{CHANNEL} has no such Python: {str(error).strip()}\n"
            "Choose another with environment.python in packjob.yaml."
        ) from None
    except (exceptions.GatewayError, exceptions.FetchRepoDataError) as error:
        raise PackjobError(
            redacted(f"the conda channel {address} cannot be read: {error}. ")
            + "Check the network, and channel_alias in your .condarc."
        ) from None


def _sha256(record: rattler.RepoDataRecord) -> str:
    if not record.sha256:
        raise PackjobError(
            f"{record.file_name}: the channel gives no sha256 to pin it by. Use another mirror."
        )
    return record.sha256.hex()


def _address(channel: str, settings: dict[str, Any]) -> str:
    if mirrors := (settings.get("mirrored_channels") or {}).get(channel):
        return str(mirrors[0]).rstrip("/")
    parent = (settings.get("custom_channels") or {}).get(channel) or settings.get("channel_alias")
    if parent:
        return f"{str(parent).rstrip('/')}/{channel}"
    return rattler.Channel(channel).base_url.rstrip("/")


def _settings() -> dict[str, Any]:
    """The user's conda settings, later files beating earlier ones as in conda."""
    settings: dict[str, Any] = {}
    home = ("~/.config/conda/.condarc", "~/.conda/.condarc", "~/.condarc", "~/.mambarc")
    for name in ("/etc/conda/.condarc", *home, os.environ.get("CONDARC", "")):
        path = Path(os.path.expanduser(name))  # noqa: PTH111 (pathlib's needs a known home)
        if path.is_file():
            try:
                settings |= yaml.safe_load(path.read_bytes()) or {}
            except (yaml.YAMLError, TypeError, ValueError):
                raise InputError(f"{path}: not a table of conda settings. Mend it.") from None
    if alias := os.environ.get("CONDA_CHANNEL_ALIAS"):
        settings["channel_alias"] = alias
    return settings
