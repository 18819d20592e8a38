"""Map the channel names in a lock to this user's URLs for them."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import rattler

from packjob.build.lock.package_files import Addresses
from packjob.errors import InputError
from packjob.pins import Package
from packjob.spec.parsing import document

FORGE = "conda-forge"
_DEFAULTS = ("defaults", "main", "pkgs/main", "pkgs/r", "pkgs/free", "anaconda")


class Channels:
    def __init__(self, folder: Path = Path(), written: Sequence[str] = ()) -> None:
        self._folder = folder
        self._settings = _settings()
        self._given: dict[str, list[str]] = {}
        self.names = list(dict.fromkeys(self.name(w) for w in written if w != "nodefaults"))
        self.replaces_defaults = any(w in _DEFAULTS and self.name(w) == FORGE for w in written)
        self.include(FORGE)

    def include(self, name: str) -> None:
        if name not in self.names:
            self.names.append(name)

    def drop(self, address: str) -> str | None:
        """Leave out the channel at a URL and return its name, unless that URL was written out."""
        for name in set(self.names) - {FORGE, *self._given}:
            if address.rstrip("/").endswith(f"/{name}"):
                self.names.remove(name)
                return name
        return None

    def name(self, written: str) -> str:
        """Return a channel's name.

        A URL is named by its last part, so the lock has no host or token.
        """
        if written in _DEFAULTS:
            return "defaults" if self._mapped("defaults") else FORGE
        if written.startswith(("/", "./", "../")):
            written = Path(os.path.normpath(self._folder / written)).as_uri()
        if "://" not in written:
            return written
        address = os.path.expandvars(written).rstrip("/")
        path = re.sub(r"/t/[^/]+", "", address.partition("://")[2]).split("/")[1:]
        name = path[-1] if path else "channel"
        self._given.setdefault(name, []).append(address)
        return name

    def addresses(self, name: str) -> list[str]:
        if found := self._given.get(name) or self._mapped(name):
            return list(dict.fromkeys(found))
        custom = self._table("custom_channels").get(name.partition("/")[0])
        if parent := custom or self._settings.get("channel_alias"):
            return [f"{str(parent).rstrip('/')}/{name}"]
        return [rattler.Channel(name).base_url.rstrip("/")]

    def locate(self, packages: Sequence[Package]) -> Addresses:
        addresses = {}
        for package in packages:
            channel, subdir, filename = package.file.rsplit("/", 2)
            addresses[package] = [f"{root}/{subdir}/{filename}" for root in self.addresses(channel)]
        return addresses

    def _mapped(self, name: str) -> list[str]:
        found = self._table("mirrored_channels").get(name)
        found = found or self._table("custom_multichannels").get(name)
        found = found or (self._settings.get("default_channels") if name == "defaults" else None)
        listed = found if isinstance(found, list) else [found] if found else []
        return [
            address.rstrip("/")
            for each in map(str, listed)
            for address in ([each] if "://" in each or each == name else self.addresses(each))
        ]

    def _table(self, key: str) -> dict[str, Any]:
        return table if isinstance(table := self._settings.get(key), dict) else {}


def _settings() -> dict[str, Any]:
    """Read the user's conda settings. As in conda, later files override earlier ones."""
    settings: dict[str, Any] = {}
    home = ("~/.config/conda/.condarc", "~/.conda/.condarc", "~/.condarc", "~/.mambarc")
    for name in ("/etc/conda/.condarc", *home, os.environ.get("CONDARC", "")):
        path = Path(os.path.expanduser(name))  # noqa: PTH111 (pathlib's needs a known home)
        if path.is_file():
            if not isinstance(data := document.read(path, str(path)).data, dict):
                raise InputError(f"{path}: expected conda settings as `key: value` lines.")
            settings |= {k: v for k, v in data.items() if not isinstance(v, document.Blank)}
    if alias := os.environ.get("CONDA_CHANNEL_ALIAS"):
        settings["channel_alias"] = alias
    return settings
