"""Building on an image from a registry, or on a Dockerfile's."""

import json
import subprocess

import pytest

from tests.integration.toys import toy
from tests.integration.user import rarely

WHICH = "import os, sys, toy; print(sys.version[:4], os.path.realpath(sys.executable))"


@pytest.fixture(scope="module")
def debian(pool):
    """The pool's own image, which is plain Debian, in Docker's format on the registry."""
    name = f"{pool.keys['registry']}/debian:trixie"
    source = f"docker-daemon:{pool.login.image.tags[0]}"
    command = ["skopeo", "copy", "-q", "--dest-tls-verify=false", source, f"docker://{name}"]
    subprocess.run(command, check=True)
    return name


@pytest.fixture
def on(newcomer):
    return lambda **keys: newcomer().write(
        toy("1") | {"packjob.yaml": json.dumps({"environment": keys})}
    )


@pytest.mark.parametrize("runtime", ["isolate", *rarely("docker")])
def test_a_bases_own_python_is_kept(on, debian, engine, runtime):
    assert on(base=debian).prints(WHICH, "--runtime", runtime) == "3.13 /usr/bin/python3.13"


@pytest.mark.exhaustive
def test_a_base_without_a_fitting_python_is_given_one(on, debian):
    user = on(base=debian, python="3.8")
    assert user.prints(WHICH) == "3.8. /opt/env/bin/python3.8"
    assert "trixie" in user("run", "cat", "/etc/os-release").stdout


@pytest.mark.exhaustive
def test_a_base_stays_at_its_digest_when_its_tag_moves(on, plain, pool, tmp_path):
    name = f"{pool.keys['registry']}/moving:latest"
    first = plain().write({"requirements.txt": "six==1.15.0"}).digest("--push", name)
    user = on(base=name).write({"requirements.txt": "-f wheels\ntoy\nsix"})
    digest = user.digest()
    assert (user.lock[0]["base"]["digest"], user.pinned()) == (first, {"toy": "1"})

    plain().digest("--push", name)
    assert user.setting(PACKJOB_CACHE=tmp_path).digest("--locked") == digest
    assert user.prints("import six, toy; print(six.__version__)") == "1.15.0"
    assert "is pinned but not rebuilt" in user("verify").stdout
    assert first[7:] in user("sbom").stdout


def test_a_base_that_is_not_there_is_named(on, pool):
    told = on(base=f"{pool.keys['registry']}/absent:1")("build", code=1).stderr
    assert "absent: the registry refused the pull: 404" in told


@pytest.fixture
def with_dockerfile(on, plain, engine):
    parent = plain()
    parent("run", "--runtime", "docker", "true")
    start = f"FROM packjob:env-{parent.digest()[7:19]}\n"
    before = set(engine.images.list())
    yield lambda text: on(dockerfile="Dockerfile").write({"Dockerfile": start + text})
    for image in set(engine.images.list()) - before:
        image.remove(force=True)


@pytest.mark.exhaustive
def test_a_dockerfile_is_built_pinned_and_described_honestly(with_dockerfile, tmp_path):
    user = with_dockerfile("COPY motto /motto\nRUN rm /usr/bin/sed\nENV LAB=vision")
    assert "pinned, but cannot be made again" in user.write({"motto": "go"})("build").stderr
    script = "cat /motto; echo $LAB; command -v sed; python -c 'import toy'"
    assert user.write({"main.py": "edited"})("run", "sh", "-c", script).stdout == "govision\n"
    assert "Dockerfile" not in user("build").stderr
    assert "Dockerfile cannot be rebuilt bit for bit" in user("verify", code=1).stdout
    told = user.setting(PACKJOB_CACHE=tmp_path)("build", "--locked", code=1).stderr
    assert "does not build to the same bytes twice" in told


def test_a_dockerfile_that_fails_shows_its_log(with_dockerfile):
    told = with_dockerfile("RUN echo no luck && false")("build", code=1).stderr
    assert "Dockerfile failed to build" in told
    assert "\n  no luck" in told


@pytest.mark.exhaustive
def test_with_code_docker_alone_runs_the_job(plain, engine):
    user = plain("env: {LAB: vision}")
    user.write({"main.py": "import os; open('out', 'w'); print(os.environ['LAB'])"})
    digest = user.digest("--with-code", "-o", "job.tar")
    assert user.digest() != digest == user.rebuilt("--with-code")
    with (user.folder / "job.tar").open("rb") as file:
        (image,) = engine.images.load(file)
    try:
        assert engine.containers.run(image, remove=True, user=4321) == b"vision\n"
    finally:
        image.remove()
