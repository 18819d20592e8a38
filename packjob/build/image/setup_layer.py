"""Build the small last layer that connects an image's parts, and the container config."""

import posixpath
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from packjob.agent.protocol import ACTIVATE, PROJECT_VARIABLE
from packjob.build.archives import wheel
from packjob.build.archives.debian import system
from packjob.build.archives.entries import CA_BUNDLE, PREFIX, Entry, File, Link, explain_errors
from packjob.build.lock.base.inspection import DEFAULT_PATH, BaseContents, BasePython
from packjob.pins import EditablePackage, Environment

NVIDIA = "/usr/local/nvidia"  # where Kubernetes and the isolate runtime put the driver


def entries(locked: Environment, base: BaseContents | None) -> Iterator[Entry]:
    site = f"{PREFIX}/{locked.python.site_packages}"
    if base:
        for name, existing, default in (
            ("passwd", base.users, system.PASSWD),
            ("group", base.groups, system.GROUP),
        ):
            content = (
                f"{existing.rstrip()}\n".encode(errors="surrogateescape") if existing else default
            )
            yield File.from_bytes(f"etc/{name}", content, system.USER_FILE_MODE)
    if base and base.python and locked.python.kept:
        yield from _base_python_entries(base.python, site)
    if _is_activated(locked):
        script = Path(__file__).with_name("activate.sh").read_bytes()
        yield File.from_bytes(ACTIVATE.lstrip("/"), script, 0o755)
    for package in locked.own:
        yield from _editable_entries(package, site)


def start(
    locked: Environment, base: BaseContents | None, inherited: dict[str, str], flake: dict[str, str]
) -> dict[str, Any]:
    """Return the container config.

    A base's variables are kept. Its user, working folder and entry point are not, because runtimes
    treat them differently.
    """
    env = {"LANG": "C.UTF-8", "NVIDIA_DRIVER_CAPABILITIES": "compute,utility"} | inherited
    # A flake's own Python is the job's, unless packages were locked for packjob's.
    is_bare = not (locked.distributions or locked.own or _has_conda_packages(locked))
    ours, flakes = f"/{PREFIX}/bin", flake.get("PATH")
    folders = [flakes, ours] if is_bare else [ours, flakes]
    env |= flake | {"PATH": ":".join(filter(None, [*folders, inherited.get("PATH", DEFAULT_PATH)]))}
    env |= {"PYTHONNOUSERSITE": "1", "PYTHONUNBUFFERED": "1"}
    if base is None or base.has_authorities:
        # One bundle for every client, so that a site can put its own in place with one mount.
        env = dict.fromkeys(["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"], f"/{CA_BUNDLE}") | env
    if locked.cuda:
        env = {"NVIDIA_VISIBLE_DEVICES": "all", "LD_LIBRARY_PATH": f"{NVIDIA}/lib64"} | env
        env["PATH"] += f":{NVIDIA}/bin"
    config: dict[str, Any] = {"Cmd": ["python"]}
    if _has_conda_packages(locked):
        env["CONDA_PREFIX"] = f"/{PREFIX}"
    if _is_activated(locked):
        config["Entrypoint"] = [ACTIVATE]
    return config | {"Env": [f"{k}={v}" for k, v in sorted((env | locked.variables).items())]}


def _is_activated(locked: Environment) -> bool:
    return _has_conda_packages(locked) or bool(locked.flake and locked.flake.is_shell)


def _has_conda_packages(locked: Environment) -> bool:
    return len(locked.of("conda")) > len(locked.interpreter)


def _base_python_entries(python: BasePython, site: str) -> Iterator[Entry]:
    """Link the base's Python at packjob's path, and put packjob's packages first on its path."""
    if not python.path.startswith(f"/{PREFIX}/"):
        for name in (f"{PREFIX}/bin/python", f"{PREFIX}/bin/python3"):
            if python.is_venv:  # which a link from another folder would lose
                script = f'#!/bin/sh\nexec {shlex.quote(python.path)} "$@"\n'
                yield File.from_bytes(name, script.encode(), 0o755)
            else:
                yield Link(name, python.path)
    first = "next(i for i, p in enumerate(sys.path) if p.endswith('-packages'))"
    line = f"import site, sys; sys.path.insert({first}, '/{site}'); site.addsitedir('/{site}')\n"
    yield File.from_bytes(f"{python.site}/{posixpath.basename(site)}.packjob.pth", line.encode())


def _editable_entries(package: EditablePackage, site: str) -> Iterator[Entry]:
    stem = f"{site}/{package.name.replace('-', '_')}-{package.version}"
    files = {
        **{f"{site}/{name}": text for name, text in package.dist_info(package.version).items()},
        f"{stem}.pth": (
            f"import os, sys; top = os.environ.get('{PROJECT_VARIABLE}') or os.getcwd(); "
            f"sys.path.extend(map(os.path.normpath, map((top + '/').__add__, {package.roots!a})))\n"
        ),
    }
    yield from (File.from_bytes(path, text.encode()) for path, text in files.items())
    with explain_errors(f"the package in {package.folder}", "Correct its entry points."):
        yield from wheel.launchers(package.entry_points)
