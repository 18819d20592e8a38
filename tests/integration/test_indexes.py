"""Indexes beside PyPI, served on loopback."""

import hashlib
from pathlib import Path

import pytest

from tests import archives, repositories, servers
from tests.integration.user import rarely

FILES = {
    f"toy-{version}-py3-none-any.whl": archives.wheel(
        "toy", {"toy.py": f"VERSION = {version!r}"}, version, requires=["six"]
    )
    for version in ("1.0", "1.0+cu118")
}
PAGES = repositories.index(FILES)


@pytest.mark.parametrize(
    "files",
    [
        {"requirements.txt": "--extra-index-url URL/simple\ntoy==1.0+cu118"},
        *rarely(
            {"requirements.txt": "toy @ URL/files/toy-1.0%2Bcu118-py3-none-any.whl"},
            {
                "pyproject.toml": '[project]\nname = "a"\nversion = "1"\ndependencies = ["toy"]\n'
                '[tool.uv.sources]\ntoy = {index = "lab"}\n'
                '[[tool.uv.index]]\nname = "lab"\nurl = "URL/simple"\nexplicit = true'
            },
        ),
    ],
    ids=["extra index", "address", "uv's table"],
)
def test_an_index_is_used_as_named_and_its_login_stays_out_of_the_lock(plain, tmp_path, files):
    with servers.files(PAGES, login=b"alex:hunter2") as server:
        url = f"http://alex:hunter2@{server.host}"
        user = plain().write({name: text.replace("URL", url) for name, text in files.items()})
        told = user("lock").stderr
        digest = user.setting(PACKJOB_CACHE=tmp_path).digest("--locked")
        assert user.digest() == digest
    assert user.prints("import six, toy; print(toy.VERSION)") == "1.0+cu118"
    kept = [
        told,
        (user.folder / "packjob.lock").read_text(),
        (user.latest / "run.json").read_text(),
    ]
    assert not any(word in text for text in kept for word in ("hunter2", server.host))


def test_hashes_are_held_to(plain):
    sha256 = hashlib.sha256(FILES["toy-1.0-py3-none-any.whl"]).hexdigest()
    with servers.files(repositories.index(dict(list(FILES.items())[:1]))) as server:
        text = f"--extra-index-url {server.url}/simple\ntoy==1.0 \\\n  --hash=sha256:"
        user = plain().write({"requirements.txt": text + "0" * 64})
        assert f"its sha256 is {sha256}" in user("lock", code=2).stderr
        user.write({"requirements.txt": text + sha256})("lock")
    assert user.pinned()["toy"] == "1.0"


def test_an_index_that_does_not_answer_is_named(plain):
    with servers.closed_port() as port:
        user = plain().write({"requirements.txt": f"-i http://127.0.0.1:{port}/simple\ntoy"})
        told = user.setting(UV_HTTP_RETRIES=0)("lock", code=1).stderr
    assert f"127.0.0.1:{port}" in told
    assert "Check the address" in told


def test_a_clusters_own_wheels_stay_out_of_the_lock_and_do_not_hide_its_files(plain, tmp_path):
    (tmp_path / "six-1.17.0+site-py3-none-any.whl").write_bytes(
        archives.wheel("six", {}, "1.17.0+site")
    )
    user = plain().write({"requirements.txt": "six==1.17.0"}).setting(PIP_FIND_LINKS=tmp_path)
    assert "find-links on this machine are left out" in user("lock").stderr
    assert user.pinned()["six"] == "1.17.0"
    (Path(user.env["PACKJOB_CACHE"], "blobs") / sha256_of(user, "six")).unlink(missing_ok=True)
    user("verify")


def sha256_of(user, name):
    return next(each["sha256"] for each in user.lock[0]["packages"] if each["name"] == name)


def test_pips_extra_index_is_searched_as_pip_does_and_uvs_resolution_is_left_out(plain):
    old = {"six-1.0.0-py3-none-any.whl": archives.wheel("six", {}, "1.0.0")}
    with servers.files(repositories.index(old)) as server:
        user = plain().write({"requirements.txt": "six"})
        host = user.setting(PIP_EXTRA_INDEX_URL=f"{server.url}/simple", UV_RESOLUTION="lowest")
        told = host("lock").stderr
    assert user.pinned()["six"].startswith("1.1")
    assert ("extra-index-url" in told, "UV_RESOLUTION is set, and is left out" in told) == (
        True,
        True,
    )


def test_a_machine_whose_pip_has_no_index_locks_from_its_links(plain, tmp_path):
    (tmp_path / "toy-1.0-py3-none-any.whl").write_bytes(archives.wheel("toy", {"toy.py": ""}))
    user = (
        plain().write({"requirements.txt": "toy"}).setting(PIP_FIND_LINKS=tmp_path, PIP_NO_INDEX=1)
    )
    assert "only its find-links are searched" in user("lock").stderr
