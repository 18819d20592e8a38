"""Convert the user's pip settings, which uv does not read, to uv's environment variables."""

import configparser
import os
from pathlib import Path

import platformdirs

from packjob import text
from packjob.errors import InputError


def as_uv_variables() -> dict[str, str]:
    pip = _settings()
    # pip skips a missing folder, but uv would fail.
    links = [link for link in pip.get("find-links", "").split() if _is_there(link)]
    variables = {
        "UV_DEFAULT_INDEX": pip.get("index-url", ""),
        "UV_EXTRA_INDEX_URL": " ".join(pip.get("extra-index-url", "").split()),
        "UV_FIND_LINKS": ",".join(links),
    }
    return {name: value for name, value in variables.items() if value}


def _is_there(link: str) -> bool:
    return "://" in link or Path(link).exists()


def _settings() -> dict[str, str]:
    files: list[str | Path] = [
        "/etc/pip.conf",
        os.path.expanduser("~/.pip/pip.conf"),  # noqa: PTH111 (pathlib's needs a known home)
        platformdirs.user_config_path("pip") / "pip.conf",
        os.environ.get("PIP_CONFIG_FILE", ""),
    ]
    parser = configparser.RawConfigParser(strict=False)
    for path in filter(Path.is_file, map(Path, files)):
        try:
            parser.read_string(text.read(path))
        except configparser.Error:
            raise InputError(f"{path}: not a valid pip configuration file.") from None
    pairs = [pair for s in ("global", "install") if s in parser for pair in parser.items(s)]
    pairs += [(name[4:], value) for name, value in os.environ.items() if name.startswith("PIP_")]
    return {key.lower().replace("_", "-"): value for key, value in pairs}
