"""The mini Slurm cluster: a login node with the controller, two nodes, and a home for all three."""

from packjob.backends.mini import ssh
from packjob.backends.mini.service import (
    SANDBOXING,
    PoolContext,
    Service,
    ca_certificates,
    wait_until_ready,
)

NODES = ("node1", "node2")
# These match slurm.conf and the nodes' nvidia-smi.
GPU_TYPES = {
    "t4": {"capability": "7.5", "memory": "15G", "driver": "550"},
    "a100": {"capability": "8.0", "memory": "80G", "driver": "595"},
}


def start(pool: PoolContext) -> dict[str, object]:
    """Start the containers, wait until they take jobs, and return the site file's keys."""
    pool.create_network()
    pool.create_volume()
    bundle, mounts = ca_certificates()

    def machine(name: str, port: int | None = None, **options: object) -> Service:
        placed = {"hostname": name, "network": pool.name, **options}
        # A container's own layer is much slower than a node's disk.
        volumes = {pool.name: "/home", pool.create_volume(f"-{name}-tmp").name: "/tmp"}
        return Service(name, ["start-slurm"], port, env, volumes | bundle, placed)

    env = {"POOL_PUBLIC_KEY": ssh.make_key(pool.folder)}
    login = pool.start(machine("login", ssh.PORT))
    for name in NODES:  # binding a task to its cores needs SYS_NICE
        pool.start(machine(name, None, cap_add=["SYS_NICE"], shm_size="4g", **SANDBOXING))
    wait_until_ready(
        login,
        ["sinfo", "--noheader", "--partition=main", "--states=idle", "--format=%D"],
        str(len(NODES)),
        "no idle nodes",
        "Check that containers may reach each other, and make device files.",
    )
    return {
        "scheduler": "slurm",
        **ssh.site_keys(pool.folder, login),
        "mounts": mounts,
        "gpu_types": GPU_TYPES,
    }
