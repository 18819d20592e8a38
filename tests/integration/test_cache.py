"""Trimming the cache, and filling its disk."""

import json
import os
import shutil
from pathlib import Path

import pytest

from tests.integration.toys import toy
from tests.integration.user import until


@pytest.fixture
def user(plain, tmp_path):
    """Has a cache of their own, which starts with all that the other tests left."""
    user = plain("inputs: [data]").write({"data": "kept"})
    blobs = Path(user.env["PACKJOB_CACHE"], "blobs")
    shutil.copytree(blobs, tmp_path / "blobs", copy_function=os.link)
    return user.setting(PACKJOB_CACHE=tmp_path)


def freed(user, *flags):
    return json.loads(user("gc", "--json", *flags).stdout)["freed"]


def test_gc_keeps_what_the_lock_names_and_drops_the_rest(user, tmp_path):
    old = user.write(toy("1")).digest()
    user.write(toy("2"))("build")
    assert 0 < freed(user, "--dry-run") == freed(user)
    assert not (tmp_path / "blobs" / old[7:]).exists()
    assert "Building" not in user("build", "--offline").stderr
    user("gc", "--all")
    assert list((tmp_path / "blobs").iterdir()) == []


@pytest.mark.exhaustive
def test_gc_takes_nothing_from_a_running_job_or_a_queued_one(user, tmp_path):
    gate = tmp_path / "gate"
    gate.mkdir()
    user.write({"packjob.yaml": (user.folder / "packjob.yaml").read_text() + f"\nmounts: [{gate}]"})
    script = f"echo ready; until [ -e {gate}/open ]; do sleep .1; done; cat data; "
    script += "python -c 'import toy; print(toy.VERSION)'"
    submit = ["submit", "--cpus", str(len(os.sched_getaffinity(0))), "sh", "-c", script]
    runs = [user.write(toy(version))(*submit).stdout.strip() for version in "12"]
    until(lambda: user("logs", runs[0]).stdout)
    user.write(toy("3"))("build")
    assert freed(user, "--all")
    (gate / "open").touch()
    assert [user("logs", "-f", run).stdout for run in runs] == ["ready\nkept1\n", "ready\nkept2\n"]


@pytest.mark.exhaustive
def test_gc_leaves_a_running_job_its_image_after_its_project_is_renamed(user, tmp_path):
    user("submit", "sh", "-c", "echo ready; sleep 300")
    user.awaits("ready")
    moved = user.at(user.folder.rename(user.folder.with_name(f"{user.folder.name}-moved")))
    try:
        for anywhere in (user.at(tmp_path), moved):
            anywhere("gc", "--all")
            assert any(tmp_path.glob("roots/*/opt/env/bin/python"))
    finally:
        moved("cancel")


@pytest.mark.exhaustive
def test_docker_reads_a_private_input(user, engine):
    assert user("run", "--runtime=docker", "cat", "data").stdout == "kept"


@pytest.mark.parametrize("size", ["1m", "40m", "150m"])
@pytest.mark.exhaustive
def test_a_full_disk_is_named_and_a_retry_goes_on(plain, tmp_path, size):
    user = plain()
    script = f"""
        mount -t tmpfs -o size={size} tmpfs "$PACKJOB_CACHE"
        "$@" && exit 1
        mount -o remount,size=2g "$PACKJOB_CACHE" && "$@"
    """
    cramped = user.under("unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh")
    done = cramped.setting(PACKJOB_CACHE=tmp_path)("build")
    assert "No space left on device. Free some space" in done.stderr
    assert done.stdout.strip() == user.digest()


@pytest.mark.exhaustive
def test_gc_enters_no_mount(newcomer, tmp_path):
    (inner := tmp_path / "roots" / ("ab" * 32) / "data").mkdir(parents=True)
    script = f'mount -t tmpfs tmpfs {inner} && echo mine >{inner}/file && "$@" && cat {inner}/file'
    user = newcomer().under("unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh")
    assert user.setting(PACKJOB_CACHE=tmp_path)("gc").stdout == "mine\n"
