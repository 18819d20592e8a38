"""The mini Slurm cluster: a login node with the controller, two nodes, and a home for all three."""

from packjob.backends.mini import ssh
from packjob.backends.mini.service import SANDBOXING, Service, Start, await_ready, trusted
from packjob.pools.pool import Pool

NODES = ("node1", "node2")
# As slurm.conf and the nodes' nvidia-smi have them.
GPU_TYPES = {
    "t4": {"capability": "7.5", "memory": "15G", "driver": "550"},
    "a100": {"capability": "8.0", "memory": "80G", "driver": "595"},
}


def assemble(pool: Pool, start: Start) -> dict[str, object]:
    pool.client.networks.create(pool.name, labels=pool.labels)
    pool.client.volumes.create(pool.name, labels=pool.labels)
    bundle, mounts = trusted()

    def machine(name: str, port: int | None = None, **options: object) -> Service:
        placed = {"hostname": name, "network": pool.name, **options}
        return Service(name, ["start-slurm"], port, env, {pool.name: "/home"} | bundle, placed)

    env = {"POOL_PUBLIC_KEY": ssh.make_key(pool.folder)}
    front = start(machine("login", ssh.PORT))
    for name in NODES:  # binding a task to its cores needs SYS_NICE
        start(machine(name, None, cap_add=["SYS_NICE"], shm_size="4g", **SANDBOXING))
    await_ready(
        front,
        ["sinfo", "--noheader", "--partition=main", "--states=idle", "--format=%D"],
        str(len(NODES)),
        "no idle nodes",
        "Check that containers may reach each other, and make device files.",
    )
    return {
        "scheduler": "slurm",
        **ssh.site_keys(pool.folder, front),
        "mounts": mounts,
        "gpu_types": GPU_TYPES,
    }
