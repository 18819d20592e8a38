"""Hosts on which packjob's own bubblewrap cannot start, with the real programs in its place."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from packjob.build.lock import tools
from packjob.store.cache import Cache
from tests.integration.minis import NO_NAMESPACES
from tests.integration.user import rarely

TEXT = "$(echo ran) `id` \\ \" ' $HOME"
LOOK = ["sh", "-c", 'printf "%s\\n" "$ODD"; test -e /usr/bin/docker || echo isolated; touch made']


@pytest.fixture(autouse=True)
def _podman_in_a_container(tmp_path, monkeypatch):
    """As root it would raise the limit on open files, which the tests' machine may not allow."""
    (tmp_path / "containers.conf").write_text(
        '[containers]\ndefault_ulimits = ["nofile=1024:1024", "nproc=1024:1024"]'
    )
    monkeypatch.setenv("CONTAINERS_CONF", str(tmp_path / "containers.conf"))


@pytest.fixture
def host(plain, tmp_path):
    """Gives a user who submits to this machine as to a box, on which only some programs exist."""
    (folder := tmp_path / "bin").mkdir()
    (folder / "ssh").write_text('#!/bin/sh\nfor last; do :; done\ncd && exec sh -c "$last"\n')
    (folder / "ssh").chmod(0o755)
    user = plain().setting(PATH=f"{folder}:{os.environ['PATH']}", HOME=tmp_path, ODD=TEXT)
    (sites := Path(user.env["PACKJOB_CONFIG"], "sites")).mkdir(parents=True, exist_ok=True)
    (sites / "host.yaml").write_text(
        f"{{scheduler: local, ssh: host, node_cache: {tmp_path}, pass_env: ODD}}"
    )

    def run(*wrapper, **programs):
        user.under(*wrapper)("submit", "--site=host", "--wait", "true")
        for bwrap in tmp_path.glob("packjob-cache-*/*/tools/opt/env/bin/bwrap"):
            bwrap.chmod(0o644)
        for name, script in ({"bwrap": "false"} | programs).items():
            (folder / name).write_text(f'#!/bin/sh\nexec {script} "$@"\n')
            (folder / name).chmod(0o755)
        told = user.under(*wrapper)("submit", "--site=host", "--wait", *LOOK)
        assert (told.stdout, user.outputs) == (f"{TEXT}\nisolated\n", {"made": b""})
        return told.stderr

    run.cache = Cache(Path(user.env["PACKJOB_CACHE"]))
    return run


def test_the_systems_bubblewrap_is_tried(host):
    assert "isolates the job" not in host(bwrap=tools.bubblewrap(host.cache))


@pytest.mark.exhaustive
def test_singularity_ce_isolates_the_job_and_leaves_its_text_alone(host, tmp_path):
    packages = tools.solved(host.cache, ["singularityce"], "", "linux-64")
    archive = tools.archive(host.cache, packages, "opt/env")
    subprocess.run(["tar", "-xf", host.cache.path(archive.sha256), "-C", tmp_path], check=True)
    told = host(
        "unshare",
        "--map-user=65534",
        "--map-group=65534",
        singularity=tmp_path / "opt/env/bin/singularity",
    )
    assert "so Singularity isolates the job" in told


@pytest.mark.parametrize("name", ["docker", *rarely("podman")])
def test_a_box_turns_to_a_container_engine_and_keeps_no_image(host, name):
    assert f"so {name} isolates" in host(**({"docker": "false"} if name == "podman" else {}))
    assert "packjob-job" not in subprocess.check_output([name, "images"], text=True)


def test_this_machine_turns_to_docker_without_user_namespaces(plain, engine):
    """As root of the namespace, so that the container's user owns the run's folder."""
    user = plain().under(
        *NO_NAMESPACES[:4], 'echo 0 >/proc/sys/user/max_user_namespaces && exec "$@"', "sh"
    )
    told = user("run", "echo", "ran")
    assert (told.stdout, "with docker" in told.stderr) == ("ran\n", True)


@pytest.mark.exhaustive
def test_podman_serves_where_no_docker_engine_answers(plain):
    assert shutil.which("podman")
    hide = 'mount --bind /dev/null /run/docker.sock && exec "$@"'
    user = plain().under("unshare", "--mount", "sh", "-c", hide, "sh")
    look = "echo $container | tee made"
    assert user("run", "--runtime=docker", "sh", "-c", look).stdout == "podman\n"
    assert user.outputs == {"made": b"podman\n"}
