"""Models, datasets and files at a web address, pinned in the lock."""

import json
import os
import shutil
from pathlib import Path

import pytest

from packjob.store.cache import Cache
from tests import hub as stand_in
from tests import servers
from tests.integration.user import on

MODEL = {"config.json": b"{}", "model.safetensors": b"first", "pytorch_model.bin": b"copy"}
WEIGHTS = ["cat", "lab/net/model.safetensors"]


@pytest.fixture
def hub():
    with stand_in.running() as hub:
        yield hub


@pytest.fixture
def using(plain, hub, tmp_path):
    def user(*inputs):
        keys = f"inputs: {json.dumps(inputs)}"
        return plain(keys).setting(HF_ENDPOINT=hub.server.url, HF_HOME=tmp_path / "hub")

    return user


def uncache(user, sha256):
    Cache(Path(user.env["PACKJOB_CACHE"])).path(sha256).unlink()


def pins(user):
    return json.loads((user.folder / "packjob.lock").read_text())["inputs"]


@on("local", others=["slurm", "htcondor-isolate", "htcondor", "kubernetes", "lsf"])
def test_a_job_gets_them_and_they_are_no_outputs(using, hub, submit):
    content = os.urandom(8).hex()
    commit = hub.publish("lab/net", MODEL | {"model.safetensors": content.encode()}, "v1")
    hub.publish("datasets/lab/rows", {"train/0.parquet": b"+rows", "test/0.parquet": b"no"})
    cached = "$HF_HUB_CACHE/models--lab--net"
    script = (
        f"cat {cached}/snapshots/$(cat {cached}/refs/main)/model.safetensors lab/rows/*/* a.csv; "
        f'echo " $(cat {cached}/refs/v1) $HF_HUB_OFFLINE"'
    )
    with servers.files({"/a.csv": b"+csv"}) as web:
        user = using("hf://lab/net@v1", "hf://datasets/lab/rows/train", f"{web.url}/a.csv")
        told = user(*submit, "--wait", "sh", "-c", script).stdout
    assert (told, user.outputs) == (f"{content}+rows+csv {commit} 1\n", {})
    assert "pytorch_model.bin" not in hub.downloaded


def test_the_lock_holds_until_an_upgrade_and_needs_no_network_twice(using, hub):
    commit, user = hub.publish("lab/net", MODEL), using("hf://lab/net")
    assert "added the input hf://lab/net" in user("lock", "--check", code=1).stderr
    user("lock")
    (pin,) = pins(user)
    assert (pin["commit"], list(pin["files"])) == (commit, ["config.json", "model.safetensors"])
    assert hub.downloaded == []

    hub.publish("lab/net", MODEL | {"model.safetensors": b"second"})
    assert user("run", *WEIGHTS).stdout == "first"
    hub.server.requests.clear()
    assert (user("run", *WEIGHTS).stdout, hub.server.requests) == ("first", [])
    shutil.copy(user.folder / "packjob.lock", user.folder / "old.lock")
    assert "1 input: wrote packjob.lock" in user("lock", "--upgrade").stderr
    assert user("run", *WEIGHTS).stdout == "second"
    assert f"hf://lab/net: {commit}" in user("diff", "old.lock", "packjob.lock").stdout


def test_a_token_reaches_only_the_hub(using, hub):
    hub.token = "hf_" + "q7" * 17
    hub.publish("lab/net", MODEL | {"model.safetensors": os.urandom(8).hex().encode()})
    user = using("hf://lab/net")
    assert "set HF_TOKEN" in user("lock", code=2).stderr
    assert hub.token not in user.setting(HF_TOKEN=hub.token)("run", "env").stdout
    assert [request.headers.get("Authorization") for request in hub.storage.requests] == [None]
    files = (path for path in user.folder.rglob("*") if path.is_file())
    assert not [path for path in files if hub.token.encode() in path.read_bytes()]


def test_a_file_that_has_changed_is_refused(using):
    served = {"/a.csv": os.urandom(8)}
    with servers.files(served) as web:
        user = using(f"{web.url}/a.csv")
        user("lock")
        uncache(user, pins(user)[0]["files"]["a.csv"])
        served["/a.csv"] = b"another"
        assert "a.csv: hash mismatch" in user("run", "true", code=1).stderr


def test_a_rerun_downloads_the_commit_that_ran(using, hub):
    hub.publish("lab/net", MODEL | {"model.safetensors": (first := os.urandom(8).hex()).encode()})
    (user := using("hf://lab/net"))("run", *WEIGHTS)
    hub.publish("lab/net", MODEL)
    (archive,) = json.loads((user.latest / "run.json").read_text())["inputs"].values()
    user("export", "--no-inputs", "-o", "run.tar")
    shutil.rmtree(user.folder / "packjob-runs")
    for sha256 in (archive["sha256"], pins(user)[0]["files"]["model.safetensors"]):
        uncache(user, sha256)
    assert user("rerun", "run.tar", "--wait").stdout == first


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("hf://lab/nothing", "no model lab/nothing"),
        ("hf://lab/net@v9", "has no revision v9"),
        ("hf://lab/net/onnx", "The repository has: a.gguf, b.gguf"),
        ("hf://lab/net", "as in hf://lab/net/a.gguf"),
    ],
)
def test_a_wrong_name_is_explained(using, hub, source, message):
    hub.publish("lab/net", {"a.gguf": b"1", "b.gguf": b"2"})
    assert message in using(source)("lock", code=2).stderr
