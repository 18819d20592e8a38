"""Kill a job's container when the process that follows it dies. Docker would let it run on."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress


@contextmanager
def watching(container: str) -> Iterator[None]:
    """Run the watchdog during the block. It acts when a pipe from this process closes."""
    command = [sys.executable, "-P", "-m", __name__, container]
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as watchdog:
        yield
        watchdog.kill()


def _kill(container: str) -> None:
    import docker

    from packjob import engine
    from packjob.errors import PackjobError

    with suppress(docker.errors.DockerException, PackjobError):  # it has ended
        engine.connect("").containers.get(container).kill()


if __name__ == "__main__":
    sys.stdin.read()
    _kill(sys.argv[1])
