"""The clusters of `packjob pool up`, their containers started by testcontainers."""

from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
import pytest
import yaml
from testcontainers.core.config import testcontainers_config
from testcontainers.core.container import DockerContainer

from packjob.backends.mini.service import LOOPBACK
from packjob.pools.pool import Pool
from packjob.store.cache import Cache
from tests import servers

# Its image can't be pulled everywhere, and `running` cleans up by itself.
testcontainers_config.ryuk_disabled = True

# Without privileges, in the last user namespace that is allowed: as on a node where they are off.
NO_NAMESPACES = [
    *("unshare", "--map-root-user", "sh", "-c"),
    'echo 1 >/proc/sys/user/max_user_namespaces && exec "$@"',
    *("sh", "unshare", "--map-user=65534", "--map-group=65534"),
]


@dataclass
class Mini:
    machines: dict  # containers, by role
    keys: dict  # of its site file
    sites: Path

    @property
    def login(self):
        return self.machines.get("login") or self.machines["machine"]

    def ask(self, *command, on=None, user="researcher"):
        code, output = (self.machines[on] if on else self.login).exec_run(command, user=user)
        assert code == 0, output
        return output.decode(errors="surrogateescape")

    def visitor(self):
        """On Kubernetes, the kubeconfig of one who may only view the namespace."""
        config = yaml.safe_load(Path(self.keys["kubernetes"]["kubeconfig"]).read_text())
        token = self.ask("busybox", "cat", "/var/lib/pki/visitor.token", user="root")
        config["users"][0]["user"]["token"] = token.strip()
        (path := self.sites.with_name("visitor.kubeconfig")).write_text(yaml.safe_dump(config))
        return str(path)

    def variant(self, name, **keys):
        """The cluster's own `slurm` keys stay, since it refuses a job without them."""
        if "slurm" in keys:
            keys["slurm"] = self.keys["slurm"] | keys["slurm"]
        (self.sites / f"{name}.yaml").write_text(yaml.safe_dump(self.keys | keys))
        return name


@contextmanager
def running(kind, user, shared):
    started = {}

    def start(service):
        container = DockerContainer(pool.image, command=service.command, env=service.env)
        container.get_docker_client().client = pool.client
        container.with_name(f"{pool.name}-{service.role}")
        container.with_kwargs(labels=pool.labels, init=True, **service.options)
        if service.port:
            container.ports[service.port] = (LOOPBACK, None)  # with_bind_ports takes no address
        for source, spec in (service.volumes | {str(shared): str(shared)}).items():
            target, _, mode = spec.partition(":")
            container.with_volume_mapping(source, target, mode or "rw")
        started[service.role] = container.start().get_wrapped_container()
        return started[service.role]

    with pytest.MonkeyPatch.context() as patch:
        for name, value in user.env.items():
            patch.setenv(name, value)
        pool = Pool(kind)
        pool.up(Cache(Path(user.env["PACKJOB_CACHE"])), start, is_strict=True)
    sites = pool.folder.parents[1] / "sites"
    try:
        yield Mini(started, yaml.safe_load((sites / f"{pool.site}.yaml").read_text()), sites)
    finally:
        user("pool", "down", kind, "--discard")


def has_uploaded(pool, user):
    """Whether the latest run's checkpoint has reached HTCondor's access point."""
    upload = f"/home/researcher/.packjob/runs/{user.latest.resolve().name}/baggage.tar"
    return pool.login.exec_run(["test", "-s", upload]).exit_code == 0


@contextmanager
def gate(pool, check):
    """`check` gives an answer of its own, or None to let a request through to the registry."""

    def answer(request):
        if own := check(request):
            return own
        url = f"http://{pool.keys['registry']}{request.path}"
        reply = httpx.request(request.method, url, headers=request.headers, content=request.body)
        return reply.status_code, reply.content, {"Location": reply.headers.get("Location", "")}

    with servers.serving(answer) as server:
        yield server
