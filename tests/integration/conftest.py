import json
import shutil
import signal
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import docker
import pytest
import yaml
from docker.models.containers import Container
from testcontainers.core.config import testcontainers_config
from testcontainers.core.container import DockerContainer

from packjob.lock.debian import mirrors
from packjob.pools.pool import Pool
from packjob.pools.service import LOOPBACK
from packjob.store.cache import Cache
from tests import servers
from tests.integration.user import REPOSITORY, User

# The oldest Python that packjob offers, which the agent has to run on.
OLDEST = {"python": "3.8"}

# Its image can't be pulled everywhere, and the pool's fixture cleans up by itself.
testcontainers_config.ryuk_disabled = True
# A shell starts a background job with Ctrl-C ignored, and packjob would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def newcomer(tmp_path_factory):
    """Gives a user with an empty project folder. All of them share a cache and a config folder."""
    home = tmp_path_factory.mktemp("home")
    with servers.closed_port() as port:
        env = {
            "PACKJOB_CACHE": str(home / "cache"),
            "PACKJOB_CONFIG": str(home / "config"),
            "PACKJOB_SITE": "",
            "NIX_CONFIG": "substituters =\nflake-registry =",
        }
        if len(mirrors.roots("")) > 1:  # with a mirror at hand, the snapshot archive is spared
            env["PACKJOB_DEBIAN_SNAPSHOT"] = f"http://{LOOPBACK}:{port}"
        yield lambda: User(tmp_path_factory.mktemp("project"), env)


@pytest.fixture(scope="session")
def plain(newcomer):
    """Gives a user whose project is locked to plain Python, and built."""
    first = newcomer().write({"packjob.yaml": json.dumps({"environment": OLDEST})})
    first("build")
    lock = (first.folder / "packjob.lock").read_bytes()

    def user(keys="", **environment):
        table = json.dumps(OLDEST | environment)
        text = f"name: plain\nenvironment: {table}\n{keys}"
        return newcomer().write({"packjob.yaml": text, "packjob.lock": lock})

    return user


@pytest.fixture(scope="session")
def cloner(newcomer):
    """Gives a user whose project is a copy of one of the repository's folders."""

    def clone(path):
        user, ignore = newcomer(), shutil.ignore_patterns("packjob-runs", "packjob.lock")
        shutil.copytree(REPOSITORY / path, user.folder, ignore=ignore, dirs_exist_ok=True)
        return user

    return clone


@pytest.fixture
def digits(cloner):
    return cloner("examples/digits")


@pytest.fixture(scope="session")
def engine():
    """This machine's Docker. The images that the tests load into it are removed again."""
    client = docker.from_env()
    before = set(client.images.list("packjob"))
    yield client
    for image in set(client.images.list("packjob")) - before:
        with suppress(docker.errors.APIError):
            image.remove(force=True)


@dataclass
class MiniPool:
    machine: Container
    keys: dict  # of its site file
    sites: Path
    shared: Path  # a folder that has one path here and on the pool's machine

    def ask(self, *command):
        code, output = self.machine.exec_run(command, user="researcher")
        assert code == 0, output
        return output.decode(errors="surrogateescape")

    def variant(self, name, **keys):
        (self.sites / f"{name}.yaml").write_text(yaml.safe_dump(self.keys | keys))
        return name


@pytest.fixture(scope="session")
def pool(newcomer, tmp_path_factory):
    """The pool of `packjob pool up htcondor`, its containers started by testcontainers."""
    shared, started = tmp_path_factory.mktemp("shared"), {}

    def start(service):
        container = DockerContainer(mini.image, command=service.command, env=service.env)
        container.with_name(f"{mini.name}-{service.role}")
        container.with_kwargs(labels=mini.labels, init=True)
        container.ports[service.port] = (LOOPBACK, None)  # with_bind_ports takes no address
        for source, target in (service.volumes | {str(shared): str(shared)}).items():
            container.with_volume_mapping(source, target, "rw")
        started[service.role] = container.start().get_wrapped_container()
        return started[service.role]

    with pytest.MonkeyPatch.context() as patch:
        for name, value in (env := newcomer().env).items():
            patch.setenv(name, value)
        mini = Pool("htcondor")
        mini.up(Cache(Path(env["PACKJOB_CACHE"])), start)
    sites = mini.folder.parents[1] / "sites"
    keys = yaml.safe_load((sites / "mini-htcondor.yaml").read_text())
    yield MiniPool(started["machine"], keys, sites, shared)
    newcomer()("pool", "down", "htcondor")
