"""Token files stay home, and what is shared holds no token."""

import io
import json
import shutil
import tarfile
from pathlib import Path

import pytest

from packjob.build.lock.base import dockerfile
from packjob.errors import InputError
from packjob.spec.project import Project
from packjob.store import input_archives, leaks, snapshot
from packjob.store.cache import sha256_of
from packjob.store.selection import exclusions
from packjob.submission.export import private_files
from tests.unit.test_formats import KEPT
from tests.unit.test_snapshot import names

FILLER = "q7Zk" * 9
HEX = "3fa2c1d9" * 5
TOKEN = "hf_" + FILLER[:34]
KEY = "-----BEGIN RSA " + f"PRIVATE KEY-----\n{FILLER * 2}\n"


@pytest.mark.parametrize(
    "name",
    [
        *("a/prod.env", ".env.local", "HF_TOKEN", "wandb_api_key.txt", ".npmrc", ".pgpass"),
        *(".docker/config.json", ".kube/config", ".aws/credentials", "rclone.conf", ".s3cfg"),
        *(".cache/huggingface/token", "application_default_credentials.json", ".comet.config"),
        *(".azure/msal_token_cache.json", ".streamlit/secrets.toml", "sample.p12", "_netrc"),
    ],
)
def test_a_token_file_is_known_by_its_name(write, name):
    assert exclusions.has_secret_name(Path("data", name))
    assert names(write({name: ""})) == []


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("notes.txt", f"{TOKEN}\r\n".encode("utf-16")),
        ("conf/hub.yaml", f"login: ghp_{FILLER}"),
        ("settings.ini", f"WANDB_API_KEY = {HEX}"),
        ("account.json", json.dumps({"username": "alex", "key": HEX[:32]})),
        ("project-1234.json", json.dumps({"private_key": KEY})),
        ("token.txt", HEX),
        (".env.example", f"MY_SERVICE_TOKEN={HEX}"),
    ],
)
def test_a_token_file_is_known_by_its_content(write, name, content):
    assert names(write({name: content})) == []


def test_innocent_files_are_code(write, cache):
    files = dict.fromkeys(["token.py", "secrets.py", "credentials/__init__.py", "env/gym.py"], "")
    files |= dict.fromkeys(["tokenizer.json", "hf_tokenizer.json", "docker/config.json"], "{}")
    files |= {
        "tokens.txt": "a\nb",
        "token.txt": "<blank> 0\n<unk> 1",
        "special_tokens_map.json": '{"eos_token": "<|end_of_text_0123456789|>"}',
        ".env.example": f"HF_TOKEN=hf_{'x' * 34}\nAPI_KEY=your-key-goes-here-123456",
        "peptides.csv": "ASIA" + "GLKW" * 4,
        "README.md": f"sk-learn-is-used-for-the-baselines, at {HEX}, AKIA" + "IOSFODNN7EXAMPLE",
    }
    assert sorted(names(folder := write(files))) == sorted(files)
    assert not list(leaks.in_code(cache.path(snapshot.code(cache, folder, []).sha256)))


def test_a_link_to_a_token_file_is_one(write, tmp_path):
    (tmp_path / "kaggle.json").touch()
    (tmp_path / "plain").write_text(TOKEN)
    (tmp_path / ".ssh").mkdir()
    for number, target in enumerate(["kaggle.json", "plain", ".ssh"]):
        (write({}) / f"link{number}").symlink_to(tmp_path / target)
    assert snapshot.select(write({}), []) == []


def test_source_with_a_token_reaches_the_job_and_is_not_shared(write, cache):
    files = {
        "demo.ipynb": json.dumps({"outputs": " " * 100_000 + f"\n{TOKEN}"}),
        "launch": f"#!/bin/sh\nwandb login {HEX}",
        "requirements.txt": f"git+https://ghp_{FILLER}@example.org/lib",
        "sign.py": f'KEY = """\n{KEY}"""',
    }
    assert names(folder := write(files)) == list(files)
    assert list(leaks.in_code(cache.path(snapshot.code(cache, folder, []).sha256))) == list(files)


def test_the_context_of_a_dockerfile_is_checked_too(write, cache):
    files = {"packjob.yaml": "environment: {dockerfile: Dockerfile}", "Dockerfile": "COPY . ."}
    project = Project.load(write(files | {"kaggle.json": "", "hub.py": f"T = '{TOKEN}'"}))
    with pytest.raises(InputError, match=r"secret, in hub\.py\. "):
        dockerfile.check_shareable(project, cache)
    write({".dockerignore": "hub.py"})
    dockerfile.check_shareable(project, cache)


def test_a_variable_with_a_token_is_named(make):
    units = make("", env=[f"HUB={TOKEN}", "OTHER=1"]).units
    assert list(leaks.in_units(units)) == ["the variable HUB"]


def archive(name, content):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w") as tar:
        (info := tarfile.TarInfo(name)).size = len(content)
        tar.addfile(info, io.BytesIO(content.encode()))
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("part", "name", "content", "remedy"),
    [
        ("code", "conf/kaggle.json", "", "submit again"),
        ("code", "train.py", f"login('{TOKEN}')", "submit again"),
        ("input", "data/.ssh/old/me", "", "--no-inputs"),
        ("input", "data/readme", TOKEN, "--no-inputs"),
    ],
)
def test_a_released_run_with_a_token_is_not_exported(
    write, packjob, cache, part, name, content, remedy
):
    folder = shutil.copytree(KEPT[0] / "project", write({}), True, dirs_exist_ok=True)
    run = min(folder.glob("packjob-runs/2*"))
    receipt, held = json.loads((run / "run.json").read_text()), archive(name, content)
    if part == "code":
        (run / "submitted/code.tar.gz").write_bytes(held)
        receipt["snapshot"] = sha256_of([held])
    else:
        receipt["inputs"] = {"data": vars(cache.add([held]))}
    (run / "run.json").write_text(json.dumps(receipt))
    outcome = packjob("export", run.name, "-o", "run.tar")
    assert (outcome.code, name in outcome.stderr, remedy in outcome.stderr) == (2, True, True)
    assert not (folder / "run.tar").exists()


@pytest.mark.parametrize(
    ("name", "content", "mode", "is_private"),
    [
        ("notes.private", "my pin", 0o600, True),
        ("notes.private", "my pin", 0o644, True),
        ("notes.private", "my pin", None, True),  # removed since
        ("raw/diary.txt", "my pin", 0o600, True),
        ("raw/labels.txt", "cat", 0o644, False),
        ("rows.csv", "1,2", 0o644, False),
        (".DS_Store", "\0", 0o644, False),
        ("labels.txt", "cat", 0o600, False),
    ],
)
def test_a_private_input_that_git_ignores_globally_is_not_exported(
    write, packjob, cache, tmp_path, name, content, mode, is_private
):
    (tmp_path / "settings/git").mkdir(parents=True)
    (tmp_path / "settings/git/ignore").write_text("*.private\nraw/\n*.csv\n.DS_Store\n")
    folder = write({f"data/{name}": content, ".gitignore": "data/\n"})
    shutil.copytree(KEPT[0] / "project", folder, True, dirs_exist_ok=True)
    blob = input_archives.pack(cache, folder, "data", "inputs")
    (folder / "data" / name).chmod(mode) if mode else (folder / "data" / name).unlink()
    found = list(private_files.in_input(folder, "data", cache.path(blob.sha256)))
    assert found == [f"data/{name}"] * is_private
    if is_private:
        run = min(folder.glob("packjob-runs/2*"))
        record = json.loads((run / "run.json").read_text()) | {"inputs": {"data": vars(blob)}}
        (run / "run.json").write_text(json.dumps(record))
        outcome = packjob("export", run.name, "-o", "run.tar")
        assert (outcome.code, f"in data/{name}. Your global git" in outcome.stderr) == (2, True)
