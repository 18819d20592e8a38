import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import docker
import pytest

from packjob.agent import files
from packjob.backends.mini.service import LOOPBACK
from packjob.pools import image as pool_image
from packjob.store.cache import Cache
from tests import repositories, servers
from tests.integration import minis
from tests.integration import spool as spool_backend
from tests.integration.barrier import Barrier
from tests.integration.kube import Kube
from tests.integration.lsf import login as stand_in
from tests.integration.user import REPOSITORY, User

# The oldest Python that packjob offers, which the agent has to run on.
OLDEST = {"python": "3.8"}
LEAST_FREE = 20 << 30
NEEDS_DOCKER = re.compile("htcondor|slurm|kubernetes|box|pool|cluster|docker|podman|engine")

# A background job ignores Ctrl-C, and nohup ignores SIGHUP. packjob would inherit both settings.
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)


@pytest.hookimpl(tryfirst=True)  # older releases of xdist read the groups in this hook
def pytest_collection_modifyitems(items):
    """Tests that use Docker share one process, so each mini cluster starts once.

    They could not run side by side either, since some count or remove the engine's objects.
    """
    for item in items:
        if item.path.is_relative_to(Path(__file__).parent):
            needs_docker = NEEDS_DOCKER.search(" ".join([item.nodeid, *item.fixturenames]))
            item.add_marker(pytest.mark.xdist_group("docker" if needs_docker else "host"))


@pytest.fixture(scope="session")
def newcomer(tmp_path_factory):
    """Gives a user with an empty project folder. All of them share a cache and a config folder."""
    home = tmp_path_factory.mktemp("home")
    with servers.closed_port() as port:
        env = {
            "PACKJOB_CACHE": str(home / "cache"),
            "PACKJOB_CONFIG": str(home / "config"),
            "PACKJOB_SITE": "",
            "PACKJOB_DEBIAN_SNAPSHOT": f"http://{LOOPBACK}:{port}",
            "PACKJOB_POLL_INTERVAL": "1s",
            "NIX_CONFIG": "substituters =\nflake-registry =",
        }
        yield lambda: User(tmp_path_factory.mktemp("project"), env)


@pytest.fixture(scope="session")
def first_build(newcomer):
    """Of plain Python: gives the lock, and the digest of the image's content."""
    user = newcomer().write({"packjob.yaml": json.dumps({"environment": OLDEST})})
    content = json.loads(user("build", "--json").stdout)["content"]
    return (user.folder / "packjob.lock").read_bytes(), content


@pytest.fixture(scope="module", autouse=True)
def thrift(newcomer, first_build):
    """Unpacked images would fill a small disk, so only the one that most tests use is kept."""
    yield
    cache = Path(newcomer().env["PACKJOB_CACHE"])
    for root in cache.glob("roots/*"):
        if root.name not in first_build[1]:
            files.remove(root)
    if shutil.disk_usage(cache).free < LEAST_FREE:
        files.remove(cache / "unpacked")


@pytest.fixture(scope="session")
def plain(newcomer, first_build):
    """Gives a user whose project is locked to plain Python, and built."""
    lock, _ = first_build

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
def clone(tmp_path):
    """A repository of the checkout's files as they are now."""
    for name in repositories.git(REPOSITORY, "ls-files", "-zco", "--exclude-standard").split("\0"):
        if name and (REPOSITORY / name).exists():
            (tmp_path / "clone" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(REPOSITORY / name, tmp_path / "clone" / name, follow_symlinks=False)
    repositories.commit(tmp_path / "clone", {})
    return tmp_path / "clone"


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


@pytest.fixture(scope="session")
def shared():
    """A folder that has one path here and on every machine of the mini clusters.

    It is not in /tmp, since each of Slurm's jobs has a /tmp of its own.
    """
    (folder := Path(tempfile.mkdtemp(prefix="packjob-tests-", dir="/var/tmp"))).chmod(0o755)
    yield folder
    shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture
def barrier(shared):
    (folder := Path(tempfile.mkdtemp(dir=shared))).chmod(0o755)
    yield (barrier := Barrier(folder))
    barrier.open()  # so that a failed test leaves no job waiting


@pytest.fixture(scope="session")
def pool(newcomer, shared):
    with minis.running("htcondor", newcomer(), shared) as mini:
        mini.variant("sharing", htcondor=mini.keys["htcondor"] | {"shared_filesystem": True})
        yield mini


@pytest.fixture(scope="session")
def box(pool):
    """The pool's machine, as one that has sshd and no scheduler."""
    keys = {key: pool.keys[key] for key in ("ssh", "ssh_options", "mounts")}
    mini = minis.Mini(pool.machines, keys | {"scheduler": "local"}, pool.sites)
    mini.variant("box")
    return mini


@pytest.fixture(scope="session")
def cluster(newcomer, shared):
    with minis.running("slurm", newcomer(), shared) as mini:
        yield mini


@pytest.fixture(scope="session")
def kubernetes(newcomer, shared):
    with minis.running("kubernetes", newcomer(), shared) as mini:
        (kube := Kube(**vars(mini))).share(shared)
        yield kube


@pytest.fixture(scope="session")
def lsf(newcomer, tmp_path_factory):
    sites = Path(newcomer().env["PACKJOB_CONFIG"], "sites")
    with stand_in.running(tmp_path_factory.mktemp("lsf"), sites) as mini:
        yield mini


@pytest.fixture(scope="module")
def spool(newcomer, tmp_path_factory):
    """Gives a user as one who has installed the example backend, which has the site `spool`."""
    with spool_backend.installed(folder := tmp_path_factory.mktemp("spool"), newcomer()) as equip:
        yield equip
    files.remove(folder)


@pytest.fixture(scope="session")
def client(tmp_path_factory):
    """The Python of a training environment that has packjob-client, and none of packjob."""
    uv, venv = Path(sys.executable).with_name("uv"), tmp_path_factory.mktemp("client")
    subprocess.run([uv, "venv", "-q", "--python", sys.executable, venv], check=True)
    others = ["submitit", "hydra-core", "hydra-optuna-sweeper", "six==1.15.0"]
    install = [uv, "pip", "install", "-q", "--python", venv, "--reinstall-package=packjob-client"]
    subprocess.run([*install, REPOSITORY / "client", *others], check=True)
    return venv / "bin/python"


@pytest.fixture
def python(newcomer, client):
    """Gives a new user, and a function that runs a script of theirs in that environment."""
    user = newcomer().write({"packjob.yaml": "resources: {memory: 256M}"})

    def run(script, *arguments, on=(), code=0):
        site = on[2] if "--site" in on else ""
        path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        program = user.write({"main.py": script}).setting(PACKJOB_SITE=site, PATH=path)
        return program.running(client)("main.py", *arguments, code=code)

    return user, run


@pytest.fixture
def submit(request):
    """Takes SCHEDULER or SCHEDULER-RUNTIME, and gives the words that submit to it."""
    scheduler, _, runtime = request.param.partition("-")
    flags = ["--runtime", runtime] if runtime else []
    if scheduler == "local":
        return ["submit", "--scheduler", "local", *flags]
    if scheduler == "lsf":
        stand_in.log_in(request, runtime)
    else:
        request.getfixturevalue({"htcondor": "pool", "slurm": "cluster"}.get(scheduler, scheduler))
    if scheduler == "kubernetes" and "barrier" in request.fixturenames:
        return ["submit", "--site", "mounting", *flags]
    return ["submit", "--site", "box" if scheduler == "box" else f"mini-{scheduler}", *flags]


@pytest.fixture(scope="session")
def apptainer(newcomer, shared):
    """Gives a user as one who has the pools' Apptainer on PATH."""
    cache = Cache(Path(newcomer().env["PACKJOB_CACHE"]))
    archive = cache.path(pool_image.apptainer(cache).sha256)
    subprocess.run(["tar", "-xf", archive, "-C", shared], check=True)
    path = f"{os.environ['PATH']}:{shared}/opt/apptainer/bin"
    # As root it mounts by itself, which a container that runs the tests may not allow.
    nobody = ("unshare", "--map-user=65534", "--map-group=65534")
    return lambda user: user.setting(PATH=path).under(*nobody)
