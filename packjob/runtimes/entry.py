"""Render the scripts that start a job in its image, and the settings that they read."""

import json
import os
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from importlib import resources
from pathlib import Path, PurePosixPath

from packjob.agent.protocol import CHECKPOINT_ARCHIVE
from packjob.build.sandbox.view import Bind
from packjob.runtimes.node_image import NodeImage
from packjob.runtimes.runtime import FILES

SCRIPT = "enter.sh"
SETTINGS = "entry.conf"

PROXIES = [
    case(f"{kind}_proxy")
    for kind in ("http", "https", "no", "all")
    for case in (str.lower, str.upper)
]
_DRIVER_FOLDER = "/usr/local/nvidia/lib64"


@dataclass(frozen=True)
class LayerSources:
    """Where a node looks for a layer that it lacks, in this order."""

    blobs: Path  # a folder, or a file that holds a folder's path
    staging: str = ""  # another folder
    remote: str = ""  # a bash script that reads and writes files in the unit's folder on the site
    remote_blobs: str = ""  # the layers' folder, for that script


@dataclass(frozen=True)
class NodeCache:
    """An image whose layers the node unpacks into its cache."""

    image: NodeImage
    sources: LayerSources
    folder: str | None  # by default the node chooses one
    limit_mib: int


@dataclass(frozen=True)
class EntryConfig:
    """The settings of enter.sh. A relative path starts at the folder that holds the script."""

    unit: str | None  # None in a sweep, where PACKJOB_UNIT names it
    runtime: str
    root: Path | NodeCache  # a path names an unpacked image or a SIF
    command: Sequence[str]
    binds: Sequence[Bind]
    image_env: dict[str, str]
    pass_env: Sequence[str]  # patterns of the node's variables
    has_gpus: bool
    bwrap: Path | None = None  # unless it comes with the layers
    options: Sequence[str] = field(default_factory=list)  # for bubblewrap or Apptainer
    attempt: int = 1
    tasks: int = 1
    tasks_per_node: int = 1
    has_checkpoint_archive: bool = False  # whether an eviction may leave one beside the script
    is_in_place: bool = False  # whether the job starts in the run's own folder
    setup: Sequence[str] = ()  # lines for a login shell, whose variables the script takes over
    may_use_engine: bool = False  # a scheduler's limits would not apply to a Docker container
    receives: bool = False  # whether the job gets the files of earlier steps


def files(entry: EntryConfig) -> dict[str, str]:
    """Return the scripts and their settings file, by name."""
    scripts = resources.files("packjob.agent") / "scripts"
    parts = {part.name: part.read_text() for part in scripts.iterdir()}
    return {SETTINGS: settings(entry)} | dict(sorted(parts.items()))


def settings(entry: EntryConfig) -> str:
    """Render the settings as a file for sh to source."""
    env = dict(entry.image_env)
    if entry.has_gpus:
        paths = [*env.get("LD_LIBRARY_PATH", "").split(":"), _DRIVER_FOLDER]
        env["LD_LIBRARY_PATH"] = ":".join(dict.fromkeys(filter(None, paths)))
    values = {
        "unit_json": json.dumps(entry.unit) if entry.unit else "",
        "attempt": entry.attempt,
        "runtime": entry.runtime,
        "tasks": entry.tasks,
        "tasks_per_node": entry.tasks_per_node,
        "is_in_place": "yes" if entry.is_in_place else "no",
        "has_gpus": "yes" if entry.has_gpus else "no",
        "may_use_engine": "yes" if entry.may_use_engine else "no",
        "receives": "yes" if entry.receives else "no",
        "setup": setup_script(entry.setup),
        "pass_env": " ".join(entry.pass_env),
        "image_variables": " ".join(env),
    }
    binds = (
        f"{_path(bind.source)} {shlex.quote(bind.target)} {'rw' if bind.writable else 'ro'}"
        for bind in sorted(entry.binds, key=lambda bind: PurePosixPath(bind.target))
    )
    declared = [f'"$1" {bind}' for bind in binds]
    if entry.has_checkpoint_archive:
        archive = f'"$here"/{CHECKPOINT_ARCHIVE}'
        declared.append(f'[ ! -e {archive} ] || "$1" {archive} {FILES}/{CHECKPOINT_ARCHIVE} ro')
    folder = entry.root.folder if isinstance(entry.root, NodeCache) else None
    lines = [
        f"# This job's settings for {SCRIPT}.",
        *(f"{name}={shlex.quote(str(value))}" for name, value in values.items()),
        *(f"{name}={value}" for name, value in _image(entry).items()),
        *_function("set_node_cache", [f"node_cache={_with_variables(folder or '')}"]),
        *_function("each_declared", declared),
        *_function("check_mount_points", _mount_point_checks(entry.binds)),
        *_function("each_image_variable", (f'"$1" {shlex.join(pair)}' for pair in env.items())),
        *_function("add_options", [shlex.join(["add", *entry.options])]),
        *_function("add_command", [shlex.join(["add", *entry.command])]),
    ]
    return "\n".join([*lines, ""])


def setup_script(lines: Sequence[str]) -> str:
    """Join a site's setup lines, so that the first to fail ends them."""
    return "".join(f"{{ {line}\n}} || exit\n" for line in lines)


def _mount_point_checks(binds: Sequence[Bind]) -> Iterator[str]:
    by_target = {PurePosixPath(bind.target): bind for bind in binds}
    for target in by_target:
        outer = next((folder for folder in target.parents if folder in by_target), None)
        if outer and not by_target[outer].writable:
            point = by_target[outer].source / target.relative_to(outer)
            yield f"check_mount_point {_path(point)} {shlex.quote(str(target))}"


def _image(entry: EntryConfig) -> dict[str, object]:
    """Return the variables that locate the image, with their values quoted for sh."""
    if not isinstance(cache := entry.root, NodeCache):
        return {
            "layers": "",
            "root": _path(cache),
            "bwrap": _path(entry.bwrap) if entry.bwrap else "",
        }
    image, sources = cache.image, cache.sources
    by_size = sorted(image.sizes_mib.items(), key=lambda pair: -pair[1])
    return {
        "image": image.key,
        "size_mib": image.unpacked_mib,
        "layers": shlex.quote(" ".join(layer.sha256 for layer in image.layers)),
        "tools": image.tools.sha256 if image.tools else "",
        "fast_tools": image.fast_tools.sha256 if image.fast_tools else "",
        "sized_layers": shlex.quote(" ".join(f"{blob.sha256}:{mib}" for blob, mib in by_size)),
        "blobs": _path(sources.blobs),
        "staging": shlex.quote(sources.staging),
        "remote": shlex.quote(sources.remote),
        "remote_blobs": shlex.quote(sources.remote_blobs),
        "node_cache_mib": cache.limit_mib,
    }


def _with_variables(path: str) -> str:
    """Quote a path in which the node expands $NAME and ${NAME}. An unset one stays as it is."""
    text, *rest = re.split(r"\$\{?([A-Za-z_]\w*)\}?", path, flags=re.ASCII)
    pairs = zip(rest[::2], rest[1::2], strict=True)
    return shlex.quote(text) + "".join(f'"${{{n}:-\\${n}}}"{shlex.quote(t)}' for n, t in pairs)


def _path(path: Path) -> str:
    return ("" if path.is_absolute() else '"$here"/') + shlex.quote(os.fspath(path))


def _function(name: str, calls: Iterable[str]) -> list[str]:
    return ["", f"{name}() {{", *(f"    {call}" for call in [*calls] or [":"]), "}"]
