"""The mini HTCondor pool: one machine that is reached by ssh, and a registry beside it."""

import os
import time

from docker.models.containers import Container

from packjob.errors import PackjobError
from packjob.pools import login
from packjob.pools.pool import LOOPBACK, Pool, Service, Start, published
from packjob.runtimes.machine import trust

SSH_PORT = 22
REGISTRY_PORT = 5000
SOCKET = "/var/run/docker.sock"
PATIENCE_S = 120


def assemble(pool: Pool, start: Start) -> dict[str, object]:
    serve = ["docker-registry", "serve", "/etc/docker/registry/mini-pool.yml"]
    registry = start(Service("registry", serve, REGISTRY_PORT))
    # Mounted at the path that it has on Docker's host, where jobs' containers look for it.
    execute = pool.client.volumes.create(pool.name, labels=pool.labels).attrs["Mountpoint"]
    env = {
        "POOL_NAME": pool.name,
        "POOL_EXECUTE": execute,
        "POOL_PUBLIC_KEY": login.make_key(pool.folder),
    }
    volumes = {_engine_socket(): SOCKET, pool.name: execute}
    machine = start(Service("machine", ["start-pool"], SSH_PORT, env, volumes))
    _await_slot(machine)
    return {
        "scheduler": "htcondor",
        "runtime": "docker",
        **login.site_keys(pool.folder, machine, published(machine, SSH_PORT)),
        "registry": f"{LOOPBACK}:{published(registry, REGISTRY_PORT)}",
        # Jobs use this machine's network, and so need its trust.
        "mounts": [f"{bind.source}:{bind.target}:ro" for bind in trust()],
        "htcondor": {"mount_variable": "mount"},
    }


def _engine_socket() -> str:
    host = os.environ.get("DOCKER_HOST", "")
    return host.removeprefix("unix://") if host.startswith("unix://") else SOCKET


def _await_slot(machine: Container) -> None:
    deadline = time.monotonic() + PATIENCE_S
    question = ["condor_status", "-constraint", "HasDocker", "-format", "ready%.0s", "Name"]
    while time.monotonic() < deadline:
        machine.reload()
        if machine.status == "exited":
            break
        if machine.exec_run(question).output.startswith(b"ready"):
            return
        time.sleep(0.5)
    said = machine.logs(tail=10).decode(errors="replace").strip()
    raise PackjobError(
        f"the pool offered no slot with Docker: {said or f'none within {PATIENCE_S} s'}. "
        f"Check that a container may use the engine's socket, {_engine_socket()}."
    )
