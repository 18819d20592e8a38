"""The lock as a Nix closure, with Debian's Nix and as a user who has no /nix."""

import json
import shutil
from pathlib import Path

import pytest

from tests.integration.toys import embedding, toy

WHERE = (
    "import os, sys, toy; print(*map(os.path.realpath, [sys.executable, toy.__file__, '/bin/sh']))"
)


@pytest.fixture
def user(plain):
    return plain(nix="true").write(toy("1")).unprivileged()


@pytest.fixture
def without_nix(tmp_path):
    """A folder for PATH that has every program but Nix."""
    (folder := tmp_path / "bin").mkdir()
    for program in Path("/usr/bin").iterdir():
        if not program.name.startswith("nix"):
            (folder / program.name).symlink_to(program)
    return folder


@pytest.mark.exhaustive
def test_everything_runs_from_the_store(user):
    paths = user.prints(WHERE).split()
    names = [path.removeprefix("/nix/store/")[33:].partition("/")[0] for path in paths]
    assert names == [f"python-{user.pinned('conda')['python']}", "toy-1", "debian-trixie"]


def test_the_flag_and_the_key_give_one_image_and_the_flag_leaves_the_lock_alone(user, plain):
    flagged = plain().write(toy("1"))
    assert flagged.digest() != flagged.digest("--nix") == user.digest()
    assert flagged.lock[0]["nix"] is False


@pytest.mark.exhaustive
def test_two_builds_from_empty_stores_give_one_digest(user, tmp_path):
    first = user.setting(PACKJOB_CACHE=tmp_path)
    assert f"Verified {first.digest()}" in first("verify").stdout
    first("gc")
    assert not (tmp_path / "packjob-nix").exists()


@pytest.mark.exhaustive
def test_verify_names_the_file_within_a_closure(plain):
    user = embedding(plain(nix="true"), "uuid.uuid4()")
    (found,) = json.loads(user("verify", "--json", code=1).stdout)["differences"]
    assert found["file"].endswith("-packjob-toy-1.0/lib/python3.8/site-packages/packjob_toy.py")


@pytest.mark.exhaustive
def test_nix_portable_gives_the_same_image_also_twice_at_once(user, without_nix, tmp_path):
    """A stand-in, which hands over to real Nix."""
    digest = user.digest()
    shutil.copy(Path(__file__).with_name("nix-portable"), without_nix)
    portable = user.setting(PATH=without_nix, REAL_NIX=shutil.which("nix"))
    portable = portable.setting(PACKJOB_CACHE=tmp_path / "cache")
    other = portable.at(shutil.copytree(user.folder, tmp_path / "other")).write(toy("2"))
    builds = [each.start("build") for each in (portable, other)]
    printed = [build.communicate() for build in builds]
    assert [build.returncode for build in builds] == [0, 0], printed
    assert printed[0][0].strip() == digest != printed[1][0].strip()
    assert any(tmp_path.glob("cache/packjob-nix/.nix-portable/nix/store/*-toy-1"))


def test_with_no_nix_it_says_how_to_get_one(user, without_nix):
    told = user.write(toy("3")).setting(PATH=without_nix)("build", code=1).stderr
    assert "apt install nix-bin" in told
    assert "nix-portable/releases" in told


def test_with_no_user_namespaces_it_says_so(plain):
    forbid = 'echo 1 >/proc/sys/user/max_user_namespaces && exec "$@"'
    user = plain(nix="true").write(toy("4")).unprivileged()
    told = user.under("unshare", "--map-root-user", "sh", "-c", forbid, "sh")(
        "build", code=1
    ).stderr
    assert "needs user namespaces" in told
    assert "error:" in told


def test_the_bill_of_materials_lists_the_closure(user):
    urls = [part["purl"] for part in json.loads(user("sbom").stdout)["components"]]
    assert {"pkg:nix/toy@1", "pkg:pypi/toy@1"} <= {url.partition("?")[0] for url in urls}
