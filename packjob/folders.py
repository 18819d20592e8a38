"""Locate packjob's cache, config and data folders."""

import os
from pathlib import Path

import platformdirs

from packjob.agent import protocol

IMAGES = Path(__file__).parent / "images"
NIX = Path(__file__).parent / "nix"
RUNS = "packjob-runs"
LIBRARIES = protocol.LIBRARIES  # in a snapshot: the editable packages from outside the project


def cache() -> Path:
    return _from_variable("PACKJOB_CACHE") or platformdirs.user_cache_path("packjob")


def config() -> Path:
    return _from_variable("PACKJOB_CONFIG") or platformdirs.user_config_path("packjob")


def _from_variable(variable: str) -> Path | None:
    value = os.environ.get(variable)
    return Path(value).expanduser().absolute() if value else None
