"""Connect to the Docker engine or to Podman, and turn its errors into readable messages."""

import functools
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import docker
import requests
from docker import errors

from packjob.errors import PackjobError

# The engine does not respond to an image load until it has finished.
TIMEOUT_S = 3600
PODMAN_START_S = 10


def connect(remedy: str) -> docker.DockerClient:
    try:
        return docker.from_env(timeout=TIMEOUT_S)
    except errors.DockerException as error:
        cause = "no permission" if "PermissionError" in str(error) else "no engine answers"
    if "DOCKER_HOST" not in os.environ and (host := _podman()):
        with suppress(errors.DockerException):
            return docker.DockerClient(host, timeout=TIMEOUT_S)
    raise PackjobError(f"Docker cannot be reached: {cause}. {remedy}")


def is_podman(client: docker.DockerClient) -> bool:
    return any("Podman" in part["Name"] for part in client.version().get("Components", []))


@functools.cache
def _podman() -> str | None:
    """Start Podman's Docker-compatible service for this process, and return its address."""
    if not (program := shutil.which("podman")):
        return None
    socket = Path(tempfile.mkdtemp(prefix="packjob-podman-"), "socket")
    # It ends when its stdin closes, so also if this process is killed.
    script = '"$0" system service --time=0 "unix://$1" & read -r _; kill $!; rm -rf "${1%/*}"'
    quiet = subprocess.DEVNULL
    pipe, _held_open = os.pipe()
    subprocess.Popen(
        ["sh", "-c", script, program, socket],
        stdin=pipe,
        stdout=quiet,
        stderr=quiet,
        start_new_session=True,
    )
    deadline = time.monotonic() + PODMAN_START_S
    while not socket.exists() and time.monotonic() < deadline:
        time.sleep(0.05)
    return f"unix://{socket}"


@contextmanager
def explained(action: str) -> Iterator[None]:
    try:
        yield
    except (errors.DockerException, requests.RequestException) as error:
        cause = getattr(error, "explanation", None) or error
        raise PackjobError(
            f"Docker could not {action}: {cause}. Check `docker info` and the free disk space."
        ) from None


def log_end(error: errors.BuildError) -> str:
    log = "".join(line.get("stream", "") for line in error.build_log)
    return "".join(f"\n  {line}" for line in log.splitlines()[-15:])
