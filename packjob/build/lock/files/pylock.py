"""Read pylock.toml, and uv.lock after uv has exported it to that format.

Nothing is solved again.
"""

import os
import subprocess
from pathlib import Path
from typing import Any

from packjob import text
from packjob.build.lock.files import encoding, pyproject, toml
from packjob.build.lock.files.requirements import Line, Requirements
from packjob.errors import InputError, redacted

UV_LOCK = "uv.lock"


def statements(folder: Path, name: str) -> dict[str, list[str]]:
    content = {name: [f"content {text.digest(text.read(folder / name))}"]}
    if name.endswith(UV_LOCK):
        return content | pyproject.statements(folder, pyproject.next_to(name))
    return content


def requirements(folder: Path, name: str, extras: list[str]) -> Requirements:
    home = (folder / name).parent
    data = _exported(folder, name, extras) if name.endswith(UV_LOCK) else _read(folder, name)
    requested = Requirements(
        solved=[with_file_urls(entry, home) for entry in data["packages"]], extras=extras
    )
    if "requires-python" in data:
        requested.python = Line(name, data["requires-python"])
    return requested


def with_file_urls(entry: dict[str, Any], home: Path) -> dict[str, Any]:
    """Add a file: URL for each of the entry's paths, which are relative to `home`."""
    places = [entry[key] for key in ("vcs", "directory", "archive", "sdist") if key in entry]
    for place in places + entry.get("wheels", []):
        if "path" in place:
            place["url"] = Path(os.path.normpath(home / place["path"])).as_uri()
    return entry


def _read(folder: Path, name: str) -> toml.Table:
    from packaging.pylock import Pylock, PylockValidationError

    try:
        Pylock.from_dict(data := toml.read(folder, name))
    except PylockValidationError as error:
        raise InputError(f"{name}: {error}. Write it again with the tool that made it.") from None
    return data


def _exported(folder: Path, name: str, extras: list[str]) -> toml.Table:
    import tempfile

    import uv

    names = [entry.get("name") for entry in toml.tables(toml.read(folder, name), "package")]
    for line in pyproject.requirements(folder, pyproject.next_to(name), extras).pip:
        if line.name and line.name not in names and ";" not in line.text:
            raise InputError(f"{name}: it lacks what {line} asks for. Run `uv lock`.")

    command = [uv.find_uv_bin(), "export", "--frozen", "--offline", "--no-python-downloads"]
    command += ["--no-default-groups", "--format=pylock.toml", *(f"--extra={e}" for e in extras)]
    with tempfile.TemporaryDirectory() as scratch:
        done = subprocess.run(
            [*command, "--color=never", "--cache-dir", f"{scratch}/cache"],
            cwd=(folder / name).parent,
            env=os.environ | {"UV_NO_WRAP": "1"},  # explain_failure cannot match wrapped lines
            capture_output=True,
            encoding="utf-8",
        )
    if done.returncode:
        encoding.explain_failure(done.stderr, folder)
        raise InputError(f"{name}: {redacted(done.stderr.strip())}\nRun `uv lock`.")
    return {"packages": []} | toml.parse(done.stdout, name)
