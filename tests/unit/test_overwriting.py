"""A command replaces or removes only the files that packjob made."""

import io
import json
import tarfile
from unittest.mock import MagicMock

import pytest
from docker import APIClient

from packjob import engine
from packjob.backends.htcondor import mini_cluster
from packjob.build.image import archive
from packjob.errors import InputError
from packjob.pools import image as pool_image
from packjob.pools.pool import Pool
from packjob.store.oci import Image


@pytest.fixture
def pool(monkeypatch):
    """A pool whose engine has nothing, and whose only file is its key."""

    def start(pool):
        (pool.folder / "key").write_text("the pool's")
        return {}

    monkeypatch.setattr(engine, "connect", lambda _: MagicMock(api=APIClient.__new__(APIClient)))
    monkeypatch.setattr(pool_image, "ensure", lambda *_: None)
    monkeypatch.setattr(mini_cluster, "start", start)
    return Pool("htcondor")


def test_a_pool_leaves_the_users_files_in_its_folder(pool, cache):
    pool.folder.mkdir(parents=True)
    (own := pool.folder / "notes").touch()
    pool.up(cache)
    pool.down()
    assert list(pool.folder.iterdir()) == [own]


def test_a_pool_does_not_take_the_users_key_for_its_own(pool, cache):
    pool.folder.mkdir(parents=True)
    (own := pool.folder / "key").write_text("mine")
    with pytest.raises(InputError, match="the pool needs this name"):
        pool.up(cache)
    pool.down()
    assert own.read_text() == "mine"


def test_build_replaces_its_own_archive_and_not_another_tools(cache, tmp_path):
    image, path = Image.assemble(cache, "linux/amd64", [], {}), tmp_path / "image.tar"
    archive.save(cache, image, f"a:{image.tag}", path)
    archive.check_destination(path)
    with tarfile.open(path, "w") as tar:
        index = {"manifests": [{"digest": image.digest}]}
        for name, document in {"oci-layout": {}, "index.json": index}.items():
            (info := tarfile.TarInfo(name)).size = len(data := json.dumps(document).encode())
            tar.addfile(info, io.BytesIO(data))
    with pytest.raises(InputError, match="not an image of packjob's"):
        archive.check_destination(path)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("packjob.yaml", ["init"]),
        ("packjob.yaml", ["import", "job.sub"]),
        (".github/workflows/packjob.yml", ["init", "--ci"]),
        ("image.tar", ["build", "--offline", "-o", "image.tar"]),
    ],
)
def test_a_link_to_a_disk_that_is_not_mounted_is_not_replaced(write, packjob, name, words):
    link = write({"job.sub": "executable = /bin/true\nqueue", ".git/HEAD": ""}) / name
    link.parent.mkdir(parents=True, exist_ok=True)
    link.symlink_to("../unmounted/file")
    outcome = packjob(*words)
    assert (outcome.code, "exists" in outcome.stderr, link.is_symlink()) == (2, True, True)
