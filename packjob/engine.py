"""Connect to the Docker engine, and turn its errors into readable messages."""

from collections.abc import Iterator
from contextlib import contextmanager

import docker
import requests
from docker import errors

from packjob.errors import PackjobError

# The engine does not respond to an image load until it has finished.
TIMEOUT_S = 3600


def connect(remedy: str) -> docker.DockerClient:
    try:
        return docker.from_env(timeout=TIMEOUT_S)
    except errors.DockerException as error:
        cause = "no permission" if "PermissionError" in str(error) else "no engine answers"
        raise PackjobError(f"Docker cannot be reached: {cause}. {remedy}") from None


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
