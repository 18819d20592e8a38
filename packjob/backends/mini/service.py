"""Describe, start and wait for the containers of a mini cluster."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from docker import APIClient, DockerClient
from docker.models.containers import Container
from docker.models.volumes import Volume

from packjob import folders
from packjob.errors import PackjobError
from packjob.runtimes import machine
from packjob.store.cache import Cache

LOOPBACK = "127.0.0.1"
TIMEOUT_S = 120

_SYSTEM_PATHS = "systempaths=unconfined"
# What a container needs before an ordinary user can make a sandbox in it, and mount a SIF by FUSE.
SANDBOXING: dict[str, object] = {
    "security_opt": ["seccomp=unconfined", "apparmor=unconfined", _SYSTEM_PATHS],
    "device_cgroup_rules": ["c 10:229 rwm"],
}


@dataclass(frozen=True)
class Service:
    """Describes one container of a mini cluster."""

    role: str
    command: list[str]
    port: int | None  # published on loopback
    env: dict[str, str] = field(default_factory=dict)
    volumes: dict[str, str] = field(default_factory=dict)  # the target, by volume or host path
    options: dict[str, object] = field(default_factory=dict)  # as the docker SDK names them


Start = Callable[[Service], Container]


@dataclass(frozen=True)
class PoolContext:
    """Gives a backend's `mini_cluster.start` what it needs. `pool down` removes what it makes."""

    name: str
    folder: Path  # for keys and client configuration
    labels: dict[str, str]
    client: DockerClient
    start: Start
    is_strict: bool = False  # whether to add the limits and filters that real sites have

    @property
    def variables(self) -> dict[str, str]:
        return {"POOL_STRICT": "yes" if self.is_strict else ""}

    def create_network(self) -> str:
        return str(self.client.networks.create(self.name, labels=self.labels).name)

    def create_volume(self, suffix: str = "") -> Volume:
        return self.client.volumes.create(self.name + suffix, labels=self.labels)


class SystemPathsClient(APIClient):  # type: ignore[misc]
    """Translates `systempaths` for the engine, as Docker's CLI does and its SDK does not."""

    def create_container_from_config(self, config: Any, *others: Any, **named: Any) -> Any:
        host = config.get("HostConfig") or {}
        if _SYSTEM_PATHS in (given := host.get("SecurityOpt", [])):
            host.update(MaskedPaths=[], ReadonlyPaths=[], SecurityOpt=[*{*given} - {_SYSTEM_PATHS}])
        return super().create_container_from_config(config, *others, **named)


def ca_certificates() -> tuple[dict[str, str], list[str]]:
    """Return this machine's CA bundle as volumes and as mounts, since jobs use its network."""
    binds = machine.ca_bundle(Cache(folders.cache()))
    volumes = {str(bind.source): f"{bind.target}:ro" for bind in binds}
    return volumes, [f"{bind.target}:ro" for bind in binds]


def published_port(container: Container, port: int) -> int:
    container.reload()
    return int(container.ports[f"{port}/tcp"][0]["HostPort"])


def wait_until_ready(
    container: Container, command: list[str], expected: str, problem: str, remedy: str
) -> None:
    """Run a command in the container until its output starts with `expected`."""
    deadline = time.monotonic() + TIMEOUT_S
    while time.monotonic() < deadline:
        container.reload()
        if container.status == "exited":
            break
        if container.exec_run(command).output.startswith(expected.encode()):
            return
        time.sleep(0.5)
    log = container.logs(tail=10).decode(errors="replace").strip()
    raise PackjobError(f"the pool offered {problem}: {log or f'none in {TIMEOUT_S} s'}. {remedy}")
