"""Jobs on Python 3.6 and 3.7, where the agent has a Python of its own."""

import json

import pytest

from tests.integration.toys import EXTENSION, toy, with_sdist
from tests.integration.user import on

pytestmark = pytest.mark.exhaustive

VERSION = "import sys; print(*sys.version_info[:2], sys.executable)"


@pytest.fixture(scope="module")
def old(newcomer):
    """Gives a user whose project is locked to Python 3.6."""
    first = newcomer().write({".python-version": "3.6"})
    first("lock")
    files = {
        name: (first.folder / name).read_bytes() for name in (".python-version", "packjob.lock")
    }
    return lambda: newcomer().write(files)


def test_a_job_runs_on_its_own_python_from_the_images_bytecode(old):
    code = f"import toy; print('é'); {VERSION}"
    done = old().write(toy("1"))("run", "python", "-v", "-c", code)
    assert done.stdout == "é\n3 6 /opt/env/bin/python\n"
    assert "code object from '/opt/env/lib/python3.6/site-packages/__pycache__/toy." in done.stderr
    assert "code object from /opt/env" not in done.stderr


def check_start(user, *submit):
    user(*submit, "--wait", "python", "-v", "-c", f"import json; {VERSION}")
    assert (user.latest / "stdout").read_text() == "3 6 /opt/env/bin/python\n"
    assert "code object from /opt/env" not in (user.latest / "stderr").read_text()


@on("local-docker", "slurm", "htcondor-apptainer")
def test_every_runtime_starts_the_agent_and_keeps_the_bytecode_valid(old, submit, engine):
    check_start(old(), *submit)


@on("lsf")
def test_lsfs_docker_profile_starts_the_agent(old, submit, lsf, pool):
    keys = {"registry": pool.keys["registry"], "mounts": [], "lsf": {"application": "docker"}}
    check_start(old(), "submit", "--site", lsf.variant("profiled", **keys))


def test_the_agents_python_is_verified_listed_and_kept(old):
    user = old().write(toy("1"))
    digest = user.digest()
    assert f"Verified {digest}" in user("verify").stdout
    listed = json.loads(user("sbom").stdout)["components"]
    pythons = [each["version"].split(".")[1] for each in listed if each["name"] == "python"]
    assert pythons == ["6", "12"]
    user("gc")
    assert user.rebuilt("--offline") == digest


def test_a_nix_closure_has_both_pythons(old):
    assert old().write(toy("1")).prints(f"import toy; {VERSION}", "--nix").startswith("3 6 ")


def test_an_extension_builds_to_the_same_bytes(old):
    user = with_sdist(old(), EXTENSION)
    assert user.prints("import fast; print(fast.__file__)").endswith("36m-x86_64-linux-gnu.so")
    assert user.rebuilt() == user.digest()


def test_the_own_package_comes_from_the_snapshot(old):
    setup = """from setuptools import setup
setup(name="lab", version="1", packages=["lab"], package_dir={"": "src"},
      entry_points={"console_scripts": ["train = lab:main"]})"""
    files = {"setup.py": setup, "src/lab/__init__.py": "def main(): print('trained')"}
    user = old().write(files | {"requirements.txt": "-e ."})
    assert user("run", "sh", "-c", "cd / && train").stdout == "trained\n"
    assert not list(user.folder.rglob("*.egg-info"))


def test_a_bases_own_old_python_is_kept(old, newcomer, pool):
    name = f"{pool.keys['registry']}/old:3.6"
    old().digest("--push", name)
    user = newcomer().write(toy("1") | {"packjob.yaml": f"environment: {{base: '{name}'}}"})
    assert user.prints(f"import toy; {VERSION}").startswith("3 6 ")
    assert user.lock[0]["python"]["kept"]


def test_environment_yml_may_ask_for_it_with_a_wheel_of_its_time(newcomer):
    text = "dependencies: [python=3.7, pip: [sentencepiece==0.1.82]]"
    user = newcomer().write({"environment.yml": text})
    assert user.prints(f"import sentencepiece; {VERSION}").startswith("3 7 ")
    assert user.lock[0]["builds"] == []
    assert f"Verified {user.digest()}" in user("verify").stdout
