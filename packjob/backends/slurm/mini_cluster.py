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
# For `docker exec`. sshd does not pass it on.
_PATH = "/usr/local/bin:/usr/sbin:/usr/bin:/opt/slurm/bin"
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
        if pool.is_strict:  # the disk that outlasts a job's own /tmp
            volumes[pool.create_volume(f"-{name}-disk").name] = "/var/tmp"
        return Service(name, ["start-slurm"], port, env, volumes | bundle, placed)

    env = {"POOL_PUBLIC_KEY": ssh.make_key(pool.folder), "PATH": _PATH, **pool.variables}
    login = pool.start(machine("login", ssh.PORT))
    # Binding a task to its cores needs SYS_NICE, and making its cgroup and its /tmp SYS_ADMIN.
    rights = {"cap_add": ["SYS_NICE", *["SYS_ADMIN"] * pool.is_strict], "cgroupns": "private"}
    for name in NODES:
        pool.start(machine(name, None, shm_size="4g", **rights, **SANDBOXING))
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
        **({"slurm": {"omit": ["mem"]}} if pool.is_strict else {}),
    }
