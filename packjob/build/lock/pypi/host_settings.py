"""Decide which of this machine's pip and uv settings reach uv.

They may say where packages come from. They may not make a lock that only this machine can use.
"""

import configparser
import os
from collections.abc import Iterator
from pathlib import Path

import platformdirs

from packjob import text
from packjob.errors import InputError, redacted

# With these, the same requirements would lock to other versions on another machine.
_LEFT_OUT = (
    *("UV_RESOLUTION", "UV_PRERELEASE", "UV_FORK_STRATEGY", "UV_EXCLUDE_NEWER"),
    *("UV_CONSTRAINT", "UV_OVERRIDE", "UV_EXCLUDE"),
)
_MORE_SOURCES = ("UV_INDEX", "UV_EXTRA_INDEX_URL", "UV_FIND_LINKS", "UV_TORCH_BACKEND")


def variables(with_links: bool = False) -> dict[str, str]:
    """Return uv's variables: the user's own, and pip's settings, which uv does not read.

    A cluster's find-links lead to wheels for its own libraries, so they count only `with_links`,
    or if pip may use no index.
    """
    pip = _pip()
    extra = " ".join(pip.get("extra-index-url", "").split())
    from_pip = {
        "UV_DEFAULT_INDEX": "" if "UV_INDEX_URL" in os.environ else pip.get("index-url", ""),
        "UV_EXTRA_INDEX_URL": extra,
        "UV_INDEX_STRATEGY": "unsafe-best-match" if extra else "",  # as pip chooses
        "UV_FIND_LINKS": ",".join(links()) if with_links or has_no_index() else "",
    }
    own = {k: v for k, v in os.environ.items() if k.startswith("UV_") and k not in _LEFT_OUT}
    return {name: value for name, value in from_pip.items() if value} | own


def links() -> list[str]:
    """Return pip's find-links. pip skips a missing folder, but uv would fail."""
    return [it for it in _pip().get("find-links", "").split() if "://" in it or Path(it).exists()]


def has_no_index() -> bool:
    return _pip().get("no-index", "").lower() in ("1", "true", "yes", "on")


def report() -> Iterator[str]:
    """Yield a line for each setting that shapes a new lock, or that is kept from doing so."""
    if has_no_index():
        yield "pip's no-index is set on this machine, so only its find-links are searched"
    elif links():
        yield (
            "pip's find-links on this machine are left out. To use them, put --find-links in the "
            "requirements file"
        )
    if extra := _pip().get("extra-index-url", "").split():
        yield f"pip's extra-index-url on this machine is searched too: {redacted(' '.join(extra))}"
    yield from (f"{name} is set, and is searched too" for name in _MORE_SOURCES if os.getenv(name))
    yield from (f"{name} is set, and is left out" for name in _LEFT_OUT if os.getenv(name))


def _pip() -> dict[str, str]:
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
