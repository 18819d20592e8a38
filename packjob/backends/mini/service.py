"""One container of a mini cluster."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from docker import APIClient
from docker.models.containers import Container

from packjob.errors import PackjobError
from packjob.runtimes import machine

LOOPBACK = "127.0.0.1"
PATIENCE_S = 120

_WHOLE_PROC = "systempaths=unconfined"
# What a container needs before an ordinary user can make a sandbox in it, and mount a SIF by FUSE.
SANDBOXING: dict[str, object] = {
    "security_opt": ["seccomp=unconfined", "apparmor=unconfined", _WHOLE_PROC],
    "device_cgroup_rules": ["c 10:229 rwm"],
}


@dataclass(frozen=True)
class Service:
    role: str
    command: list[str]
    port: int | None  # published on loopback
    env: dict[str, str] = field(default_factory=dict)
    volumes: dict[str, str] = field(default_factory=dict)  # the target, by volume or host path
    options: dict[str, object] = field(default_factory=dict)  # as the docker SDK names them


Start = Callable[[Service], Container]


class Unmasking(APIClient):  # type: ignore[misc]
    """Docker's command line translates `systempaths` for the engine, and its SDK does not."""

    def create_container_from_config(self, config: Any, *others: Any, **named: Any) -> Any:
        host = config.get("HostConfig") or {}
        if _WHOLE_PROC in (given := host.get("SecurityOpt", [])):
            host.update(MaskedPaths=[], ReadonlyPaths=[], SecurityOpt=[*{*given} - {_WHOLE_PROC}])
        return super().create_container_from_config(config, *others, **named)


def trusted() -> tuple[dict[str, str], list[str]]:
    """Jobs use this machine's network, and so need its trust: as volumes, and as mounts."""
    binds = machine.trust()
    volumes = {str(bind.source): f"{bind.source}:ro" for bind in binds}
    return volumes, [f"{bind.source}:{bind.target}:ro" for bind in binds]


def published(container: Container, port: int) -> int:
    container.reload()
    return int(container.ports[f"{port}/tcp"][0]["HostPort"])


def await_ready(front: Container, question: list[str], answer: str, lack: str, remedy: str) -> None:
    deadline = time.monotonic() + PATIENCE_S
    while time.monotonic() < deadline:
        front.reload()
        if front.status == "exited":
            break
        if front.exec_run(question).output.startswith(answer.encode()):
            return
        time.sleep(0.5)
    said = front.logs(tail=10).decode(errors="replace").strip()
    raise PackjobError(f"the pool offered {lack}: {said or f'none in {PATIENCE_S} s'}. {remedy}")
