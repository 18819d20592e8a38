"""The Docker engine, and its failures in plain words."""

from collections.abc import Iterator
from contextlib import contextmanager

import docker
import requests
from docker import errors

from packjob.errors import PackjobError

# Loading a large image answers only when it is done.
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
            f"Docker could not {action}: {cause}. Check that `docker info` works and shows room."
        ) from None


def log_end(error: errors.BuildError) -> str:
    log = "".join(line.get("stream", "") for line in error.build_log)
    return "".join(f"\n  {line}" for line in log.splitlines()[-15:])
