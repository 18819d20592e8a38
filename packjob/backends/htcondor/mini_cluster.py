"""The mini HTCondor pool: one machine that is reached by ssh, and a registry beside it."""

import os

from packjob.backends.mini import ssh
from packjob.backends.mini.service import (
    LOOPBACK,
    SANDBOXING,
    PoolContext,
    Service,
    ca_certificates,
    published_port,
    wait_until_ready,
)

REGISTRY_PORT = 5000
SOCKET = "/var/run/docker.sock"


def start(pool: PoolContext) -> dict[str, object]:
    """Start the containers, wait until they take jobs, and return the site file's keys."""
    serve = ["docker-registry", "serve", "/etc/docker/registry/mini-pool.yml"]
    registry = pool.start(Service("registry", serve, REGISTRY_PORT))
    # Mounted at the path that it has on Docker's host, where jobs' containers look for it.
    execute = pool.create_volume().attrs["Mountpoint"]
    env = {
        "POOL_NAME": pool.name,
        "POOL_EXECUTE": execute,
        "POOL_PUBLIC_KEY": ssh.make_key(pool.folder),
        **pool.variables,
    }
    bundle, mounts = ca_certificates()
    env["POOL_BUNDLE"] = next(iter(bundle), "")
    # A container's own layer can be slow with an image's or a sweep's thousands of files.
    disks = {pool.create_volume(f"-{name}").name: f"/{name}" for name in ("home", "tmp")}
    volumes = {_engine_socket(): SOCKET, pool.name: execute} | disks | bundle
    # It takes the address of Docker's usual bridge for itself, and so cannot be on that one.
    network = pool.create_network()
    options = SANDBOXING | {"network": network, "cap_add": ["NET_ADMIN"]}
    machine = pool.start(Service("machine", ["start-pool"], ssh.PORT, env, volumes, options))
    wait_until_ready(
        machine,
        ["condor_status", "-constraint", "HasDocker", "-format", "ready%.0s", "Name"],
        "ready",
        "no slot with Docker",
        f"Check that a container may use the engine's socket, {_engine_socket()}.",
    )
    return {
        "scheduler": "htcondor",
        **ssh.site_keys(pool.folder, machine),
        "registry": f"{LOOPBACK}:{published_port(registry, REGISTRY_PORT)}",
        "mounts": mounts,
        "htcondor": {"mount_variable": "mount"},
        **({"time": {"max": "105m"}} if pool.is_strict else {}),
    }


def _engine_socket() -> str:
    host = os.environ.get("DOCKER_HOST", "")
    return host.removeprefix("unix://") if host.startswith("unix://") else SOCKET
