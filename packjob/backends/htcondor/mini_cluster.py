"""The mini HTCondor pool: one machine that is reached by ssh, and a registry beside it."""

import os

from packjob.backends.mini import ssh
from packjob.backends.mini.service import (
    LOOPBACK,
    SANDBOXING,
    Service,
    Start,
    await_ready,
    published,
    trusted,
)
from packjob.pools.pool import Pool

REGISTRY_PORT = 5000
SOCKET = "/var/run/docker.sock"


def assemble(pool: Pool, start: Start) -> dict[str, object]:
    serve = ["docker-registry", "serve", "/etc/docker/registry/mini-pool.yml"]
    registry = start(Service("registry", serve, REGISTRY_PORT))
    # Mounted at the path that it has on Docker's host, where jobs' containers look for it.
    execute = pool.client.volumes.create(pool.name, labels=pool.labels).attrs["Mountpoint"]
    env = {
        "POOL_NAME": pool.name,
        "POOL_EXECUTE": execute,
        "POOL_PUBLIC_KEY": ssh.make_key(pool.folder),
    }
    bundle, mounts = trusted()
    # A container's own layer can be slow with a sweep's thousands of folders.
    home = pool.client.volumes.create(f"{pool.name}-home", labels=pool.labels).name
    volumes = {_engine_socket(): SOCKET, pool.name: execute, home: "/home"} | bundle
    # It takes the address of Docker's usual bridge for itself, and so cannot be on that one.
    network = pool.client.networks.create(pool.name, labels=pool.labels).name
    options = SANDBOXING | {"network": network, "cap_add": ["NET_ADMIN"]}
    machine = start(Service("machine", ["start-pool"], ssh.PORT, env, volumes, options))
    await_ready(
        machine,
        ["condor_status", "-constraint", "HasDocker", "-format", "ready%.0s", "Name"],
        "ready",
        "no slot with Docker",
        f"Check that a container may use the engine's socket, {_engine_socket()}.",
    )
    return {
        "scheduler": "htcondor",
        **ssh.site_keys(pool.folder, machine),
        "registry": f"{LOOPBACK}:{published(registry, REGISTRY_PORT)}",
        "mounts": mounts,
        "htcondor": {"mount_variable": "mount"},
    }


def _engine_socket() -> str:
    host = os.environ.get("DOCKER_HOST", "")
    return host.removeprefix("unix://") if host.startswith("unix://") else SOCKET
