"""The mini Kubernetes cluster: one node that is its own control plane, and a registry beside it."""

import base64
from pathlib import Path

import yaml
from docker.models.containers import Container

from packjob.backends.mini.service import (
    LOOPBACK,
    PoolContext,
    Service,
    published_port,
    wait_until_ready,
)

API_PORT = 443
REGISTRY_PORT = 5000
CREDENTIALS = "/var/lib/pki"  # on the node
# These match the node's labels.
GPU_TYPES = {"NVIDIA-A100-SXM4-80GB": {"capability": "8.0", "memory": "80G", "driver": "595"}}

# What a container needs to run containers. Without SYS_PTRACE, only root's pods would start.
_NESTING: dict[str, object] = {
    "cap_add": ["SYS_ADMIN", "NET_ADMIN", "SYS_PTRACE"],
    "security_opt": ["seccomp=unconfined", "apparmor=unconfined"],
    "cgroupns": "private",
}


def start(pool: PoolContext) -> dict[str, object]:
    """Start the containers, wait until they take jobs, and return the site file's keys."""
    pool.create_network()

    def machine(
        role: str, command: list[str], port: int, env: dict[str, str], **options: object
    ) -> Container:
        # A container's own layer is slow, and overlayfs can't be stacked on it.
        data = pool.create_volume(f"-{role}").name
        placed = {"hostname": role, "network": pool.name, **options}
        return pool.start(Service(role, command, port, env, {data: "/var"}, placed))

    serve = ["docker-registry", "serve", "/etc/docker/registry/mini-pool.yml"]
    registry = machine("registry", serve, REGISTRY_PORT, {})
    name = f"{LOOPBACK}:{published_port(registry, REGISTRY_PORT)}"
    address = registry.attrs["NetworkSettings"]["Networks"][pool.name]["IPAddress"]
    env = {
        "POOL_REGISTRY": name,
        "POOL_REGISTRY_ADDRESS": f"{address}:{REGISTRY_PORT}",
        "KUBECONFIG": "/etc/kubernetes/admin.yaml",
        **pool.variables,
    }
    node = machine("machine", ["start-kubernetes"], API_PORT, env, **_NESTING)
    wait_until_ready(
        node,
        ["busybox", "cat", "/run/ready"],
        "ready",
        "no node that runs pods",
        "Check that Docker runs as root, and lets a container mount and make cgroups.",
    )
    _write_kubeconfig(kubeconfig := pool.folder / "kubeconfig", node)
    return {
        "scheduler": "kubernetes",
        "registry": name,
        "kubernetes": {"kubeconfig": str(kubeconfig), "claim": "packjob"},
        "gpu_types": GPU_TYPES,
    }


def _write_kubeconfig(path: Path, node: Container) -> None:
    authority, token = (
        node.exec_run(["cat", f"{CREDENTIALS}/{name}"]).output
        for name in ("ca.crt", "researcher.token")
    )
    cluster = {
        "server": f"https://{LOOPBACK}:{published_port(node, API_PORT)}",
        "certificate-authority-data": base64.b64encode(authority).decode(),
    }
    context = {"cluster": "mini", "user": "researcher", "namespace": "research"}
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "mini",
        "contexts": [{"name": "mini", "context": context}],
        "clusters": [{"name": "mini", "cluster": cluster}],
        "users": [{"name": "researcher", "user": {"token": token.decode()}}],
    }
    path.touch(mode=0o600)
    path.write_text(yaml.safe_dump(config, sort_keys=False))
