"""A run again, after its project has changed and the cache is gone, and from one file."""

import hashlib
import io
import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
from dataclasses import replace
from pathlib import Path

import pytest

from tests.integration.test_base import on, with_dockerfile  # noqa: F401
from tests.integration.test_flakes import furnish
from tests.integration.toys import embedding, toy, wheel
from tests.integration.user import REPOSITORY

INDEX = "packjob-export.json"
MAIN = """
import os, sys
open('seen', 'w').write(repr([sys.argv[1:], os.environ['LAB'], open('data/x').read()]))
print(os.environ['PACKJOB_RUN'])
"""
KEYS = "command: main.py {{lr}}\nvars: {lr: 1}\nenv: {LAB: vision}\ninputs: [data]\n"
WAIT = ("--scheduler", "local", "--wait")
# A new network namespace has its loopback down, over which replicas meet.
LOOPBACK_UP = """
import fcntl, os, socket, struct, sys
SIOCSIFFLAGS, IFF_UP = 0x8914, 1
fcntl.ioctl(socket.socket(), SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
os.execvp(sys.argv[1], sys.argv[1:])
"""
CUT_OFF = ("unshare", "--net", "--map-root-user", sys.executable, "-c", LOOPBACK_UP)


def receipt(user):
    return json.loads((user.latest / "run.json").read_text())


def members(path):
    with tarfile.open(path) as tar:
        return {member.name: tar.extractfile(member).read() for member in tar}


def site(user, name, **keys):
    (sites := Path(user.env["PACKJOB_CONFIG"], "sites")).mkdir(parents=True, exist_ok=True)
    (sites / f"{name}.yaml").write_text(json.dumps({"scheduler": "local"} | keys))
    return sites / f"{name}.yaml"


def forget(user, *paths):
    """Takes the inputs that the latest run had, or else its image, out of the cache."""
    run = receipt(user)
    hashes = [run["inputs"][path]["sha256"] for path in paths] or [run["units"][0]["image"][7:]]
    for sha256 in hashes:
        Path(user.env["PACKJOB_CACHE"], "blobs", sha256).unlink()


@pytest.fixture(scope="module")
def exported(plain):
    user = plain(KEYS).write({"main.py": MAIN, "data/x": "first"})
    user("run", "--var", "lr=1e-3")
    user("export", "-o", "run.tar")
    return user


@pytest.fixture
def stranger(newcomer, tmp_path):
    """Has an empty cache, no Docker, no network and no privileges."""
    (programs := tmp_path / "bin").mkdir()
    for path in Path("/usr/bin").iterdir():
        if not path.name.startswith(("docker", "bwrap", "git", "python")):
            (programs / path.name).symlink_to(path)
    user = newcomer().unprivileged().under(*CUT_OFF)
    folders = {"PACKJOB_CACHE": tmp_path / "cache", "PACKJOB_CONFIG": tmp_path / "config"}
    return user.setting(PATH=programs, DOCKER_HOST=f"unix://{tmp_path}/none", **folders)


def test_a_rerun_has_what_the_run_had_whatever_the_project_has_become(plain):
    user = plain(KEYS).write({"main.py": MAIN, "data/x": "first"})
    first = user("run", "--var", "lr=1e-3", "--memory", "1G").stdout.strip()
    outputs = user.outputs
    user.write({"main.py": "1/0", "packjob.yaml": "[", "packjob.lock": "{", "data/x": "second"})
    forget(user)

    again = user("rerun", "--wait")
    assert "The image is the same, bit for bit" in again.stderr
    assert "The input data has changed since. Using the copy" in again.stderr
    assert user.outputs == outputs
    status = json.loads(user("status", "--json").stdout)
    assert (status["rerun_of"], status["run"]) == (first, again.stdout.strip())
    assert json.loads(user("diff", first, "latest", "--json").stdout)["changes"] == []

    forget(user, "data")
    assert "data has changed since, and no copy" in user("rerun", code=2).stderr
    user("rerun", "--current-inputs", "--wait")
    assert b"second" in user.outputs["seen"]


def test_an_export_reruns_with_no_network_no_docker_and_an_empty_cache(exported, stranger):
    stranger("rerun", exported.folder / "run.tar", "--wait")
    assert stranger.outputs == exported.outputs == {"seen": b"[['1e-3'], 'vision', 'first']"}


def test_an_export_is_a_plain_tar_file_that_is_the_same_each_time(exported):
    files = members(path := exported.folder / "run.tar")
    listed = subprocess.run(["tar", "-tf", path], capture_output=True, text=True, check=True)
    assert listed.stdout.split()[:4] == [INDEX, "run.json", "code.tar.gz", "inputs/1.tar"]
    index = json.loads(files.pop(INDEX))["files"]
    assert {name: hashlib.sha256(data).hexdigest() for name, data in files.items()} == {
        name: entry["sha256"] for name, entry in index.items()
    }
    before = path.read_bytes()
    assert "pass --force" in exported("export", "-o", "run.tar", code=2).stderr
    exported("export", "-o", "run.tar", "--force")
    assert path.read_bytes() == before


@pytest.mark.exhaustive
def test_a_rerun_of_an_export_is_a_run_like_any_other(exported, stranger):
    shutil.copy(exported.folder / "run.tar", stranger.folder)
    stranger("rerun", "run.tar", "--wait")
    stranger("export", "-o", "again.tar")
    assert os.fsencode(stranger.folder) not in members(stranger.folder / "again.tar")["run.json"]
    forget(stranger)
    stranger("rerun", "--wait")
    assert (stranger.outputs, stranger.rows()[0]["vars"]) == (exported.outputs, {"lr": "1e-3"})

    forget(stranger)
    (stranger.folder / "run.tar").unlink()
    assert "Load it again with `packjob rerun FILE" in stranger("rerun", code=2).stderr
    stranger("rerun", "again.tar", "--wait")
    assert stranger.outputs == exported.outputs


@pytest.mark.exhaustive
def test_an_export_is_no_part_of_the_code_and_oci_tools_read_its_image(exported):
    exported("run", "--var", "lr=1e-3", "sh", "-c", "test ! -e run.tar && python main.py 1e-3")
    command = ["skopeo", "inspect", f"oci-archive:{exported.folder}/run.tar"]
    seen = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert seen["Digest"] == receipt(exported)["units"][0]["image"]


@pytest.mark.exhaustive
def test_apptainer_enters_an_export_offline(exported, stranger, apptainer):
    # Apptainer needs a user whose uid has a name.
    user = apptainer(replace(stranger, program=exported.program)).under(*CUT_OFF)
    user("rerun", exported.folder / "run.tar", "--runtime", "apptainer", "--wait")
    assert user.outputs == exported.outputs


@pytest.mark.exhaustive
def test_without_its_inputs_an_export_takes_them_from_the_folder(exported, stranger):
    exported("export", "--no-inputs", "-o", file := stranger.folder / "bare.tar")
    assert "data is not here" in stranger("rerun", file, code=2).stderr
    assert "data differs here" in stranger.write({"data/x": "?"})("rerun", file, code=2).stderr
    stranger.write({"data/x": "first"})("rerun", file, "--wait")
    assert stranger.outputs == exported.outputs


@pytest.mark.exhaustive
def test_an_export_gets_none_of_the_users_folders_and_variables_unasked(plain, stranger, tmp_path):
    (private := tmp_path / "private").mkdir()
    (private / "note").write_text("mine")
    user = plain(f"mounts: ['{private}:/data:ro']\nsecrets: [TOKEN]\nenv: {{MY_API_KEY: abcdefgh}}")
    site(user, "lab", env={"LICENSE": "site-only"}, pass_env=["OTHER"], account="site-account")
    job = ("sh", "-c", "echo $TOKEN $OTHER $LICENSE $(cat /data/note)")
    user.setting(TOKEN="authors-token")("submit", "--site", "lab", "--wait", *job)
    told = user("export", "-o", file := stranger.folder / "run.tar").stderr
    assert "looks like a secret, in the variable MY_API_KEY" in told
    for text in (b"authors-token", b"site-only", b"site-account", os.fsencode(user.folder)):
        assert text not in file.read_bytes()

    reader = stranger.setting(TOKEN="readers", OTHER="other")
    wary = reader("rerun", file, "--wait")
    assert wary.stdout == reader("rerun", "--wait").stdout == "\n"
    assert f"pass --trust:\n  the mount {private}:/data:ro\n  your variable TOKEN" in wary.stderr
    assert reader("rerun", file, "--trust", "--wait").stdout == "readers mine\n"


@pytest.mark.exhaustive
def test_a_changed_receipt_or_layer_is_refused_even_under_a_fitting_index(exported, newcomer):
    user, files = newcomer(), members(exported.folder / "run.tar")
    del files[INDEX]

    def refusal(change, more=None):
        change(record := json.loads(files["run.json"]))
        held = files | (more or {}) | {"run.json": json.dumps(record).encode()}
        index = {
            name: {"sha256": hashlib.sha256(data).hexdigest(), "size": len(data)}
            for name, data in held.items()
        }
        held = {INDEX: json.dumps({"version": 1, "files": index}).encode()} | held
        with tarfile.open(user.folder / "x.tar", "w") as tar:
            for name, data in held.items():
                (info := tarfile.TarInfo(name)).size = len(data)
                tar.addfile(info, io.BytesIO(data))
            end = tar.offset + 1024
        os.truncate(user.folder / "x.tar", end)
        return user("rerun", "x.tar", code=2).stderr

    assert "from a newer packjob" in refusal(lambda r: r.update(version=2))
    assert "not those of its plan" in refusal(lambda r: r.update(units=[]))
    assert "outside the job's" in refusal(lambda r: r["plan"].update(checkpoint=["../x"]))
    assert "outside the project" in refusal(
        lambda r: r["inputs"].update({"/x": r["inputs"]["data"]})
    )
    assert "too low" in refusal(lambda r: r["plan"]["units"][0]["resources"].update(cpus=0))
    assert "lacks the image" in refusal(lambda r: r["units"][0].update(image="sha256:" + "0" * 64))

    manifest = json.loads(files[f"blobs/sha256/{receipt(exported)['units'][0]['image'][7:]}"])
    manifest["layers"].reverse()
    digest = f"sha256:{hashlib.sha256(text := json.dumps(manifest).encode()).hexdigest()}"
    told = refusal(lambda r: r["units"][0].update(image=digest), {"other": text})
    assert "is not the one that its image names" in told
    assert not (user.folder / "packjob-runs").exists()


@pytest.mark.exhaustive
def test_with_an_empty_cache_the_image_is_built_again_from_the_snapshot(plain, tmp_path):
    user = plain().write(toy("1") | {"main.py": "import six, toy; print(toy.VERSION)"})
    outside = wheel("far", "1")
    user.at(tmp_path).write(outside)
    user.write({"requirements.txt": f"-f wheels\ntoy\nsix\n{tmp_path / next(iter(outside))}"})
    user("run")
    for name in ("main.py", "packjob.lock", "packjob.yaml", "requirements.txt"):
        (user.folder / name).unlink()
    shutil.rmtree(user.folder / "wheels")
    again = user.setting(PACKJOB_CACHE=tmp_path / "cache")("rerun", "--wait")
    assert again.stdout == "1\n"
    assert "The image is the same, bit for bit" in again.stderr


@pytest.mark.exhaustive
@pytest.mark.parametrize("kept", sorted(REPOSITORY.glob("tests/formats/*/project")))
def test_a_run_of_each_release_is_built_again_and_gives_its_outputs(newcomer, kept, tmp_path):
    user = newcomer().setting(PACKJOB_CACHE=tmp_path)  # the shared one may have the image
    shutil.copytree(kept, user.folder, symlinks=True, dirs_exist_ok=True)
    first = min(user.folder.glob("packjob-runs/2*"))
    again = user("rerun", first.name, "--wait")
    assert "The image is the same, bit for bit" in again.stderr
    assert user.outputs == {"metrics.json": (first / "outputs/metrics.json").read_bytes()}


@pytest.mark.exhaustive
def test_retry_builds_an_image_again_unless_it_comes_out_as_another(plain, tmp_path):
    user = plain()
    user("run", "sh", "-c", "test $PACKJOB_ATTEMPT = 2", code=1)
    forget(user)
    assert "The image is the same" in user("retry", "--wait").stderr

    user = embedding(plain(), "uuid.uuid4()")
    user("run", "false", code=1)
    later = user.setting(PACKJOB_CACHE=tmp_path)
    assert "makes a new run with it" in later("retry", code=1).stderr
    assert "Warning: the image was built as" in later("rerun", "--wait", code=1).stderr


@pytest.mark.exhaustive
def test_a_dockerfile_is_built_again_from_the_snapshot(with_dockerfile, stranger):  # noqa: F811
    user = with_dockerfile("COPY motto /motto").write({"motto": "go"})
    user("run", "cat", "/motto")
    user("export", "-o", file := stranger.folder / "run.tar")
    assert stranger("rerun", file, "--wait").stdout == "go"
    forget(user)
    Path(user.env["PACKJOB_CACHE"], "blobs", user.lock[0]["base"]["digest"][7:]).unlink()
    again = user.write({"motto": "stop"})("rerun", "--wait")
    assert (again.stdout, "Building Dockerfile" in again.stderr) == ("go", True)


@pytest.mark.exhaustive
@pytest.mark.parametrize("nix", ["true", "."])
def test_what_nix_made_is_built_again_and_exported(plain, stranger, nix):
    furnish((user := plain(nix=nix).unprivileged()).folder)
    said = user("run", *(["greet"] if nix == "." else ["python", "-V"])).stdout
    forget(user)
    again = user.write({"greeting": "servus"})("rerun", "--wait")
    assert (again.stdout, "The image is the same" in again.stderr) == (said, True)
    user("export", "-o", file := stranger.folder / "run.tar")
    assert stranger("rerun", file, "--wait").stdout == said


@pytest.mark.exhaustive
def test_a_sweep_is_repeated_whole_as_its_units_last_asked(plain):
    line = "echo {{run}} $PACKJOB_RUN > who; test {{n}}$PACKJOB_ATTEMPT != 21"
    user = plain(f"shell: true\ncommand: {line}\nsweep: {{n: [1]}}")
    user("submit", *WAIT)
    user("submit", "--sweep", "n=1,2,3", "--skip-done", *WAIT, code=1)
    user("retry", "--memory", "5G", "--wait")
    whole = receipt(user)["run"]
    user("rerun", "--wait", code=1)
    memory = {name: unit["memory_mib"] for name, unit in user.units().items()}
    assert memory == {"n=1": 4096, "n=2": 5120, "n=3": 4096}
    name = receipt(user)["run"]
    assert {path.read_text() for path in user.latest.glob("units/*/outputs/who")} == {
        f"{name} {name}\n"
    }
    user("retry", "--wait")
    user("rerun", whole, "--unit", "n=1", "--wait")
    assert [row["vars"] for row in user.rows()] == [{"n": "1"}]


@pytest.mark.exhaustive
def test_a_rerun_starts_at_the_checkpoint_and_the_loan_that_the_run_began_with(plain):
    job = ("sh", "-c", "echo x >> ckpt; cat ckpt model; echo m > model")
    user = plain("checkpoint: [ckpt]")
    user("run", *job)
    first = receipt(user)["run"]
    with (user.folder / "packjob.yaml").open("a") as file:
        file.write("\ninputs: [run:latest/model]")
    said = user("run", "--from", first, *job).stdout
    run = receipt(user)
    for blob in (*run["inputs"].values(), *run["units"][0]["attempts"][0]["inputs"].values()):
        Path(user.env["PACKJOB_CACHE"], "blobs", blob["sha256"]).unlink()
    assert user("rerun", "--wait").stdout == said == "x\nx\nm\n"


@pytest.mark.exhaustive
def test_roles_are_repeated_and_a_shell_is_not(plain, stranger):
    user = plain("roles: {a: {replicas: 2, command: 'touch a{{task}}'}, b: {command: touch b}}")
    user("run")
    user("export", "-o", file := stranger.folder / "run.tar")
    stranger("rerun", file, "--wait")
    assert stranger.outputs.keys() == user.outputs.keys() == {"a0", "a1", "b"}
    user("shell", stdin="exit\n")
    assert "was a shell" in user("rerun", code=2).stderr


@pytest.mark.exhaustive
def test_a_run_moves_between_sites_and_an_export_runs_on_slurm(plain, cluster, stranger):
    user = plain(KEYS + "resources: {memory: 512M}").write({"main.py": MAIN, "data/x": "slurm"})
    old = site(user, "old", env={"LAB": "site", "OLD": "1"}, queue="gone", mounts=["/var:/old"])
    user("submit", "--site", "old", "--wait")
    outputs = user.outputs
    old.unlink()
    assert "is gone. Name another with --site" in user("rerun", code=2).stderr
    told = user("rerun", "--site", "mini-slurm", "--wait").stderr
    assert re.search("differs from then: OLD, .*the mount at /old", told)
    assert user.outputs == outputs

    # The site's store is now the only place that has the input.
    shutil.rmtree(user.folder / "data")
    forget(user, "data")
    told = user("rerun", "--wait").stderr
    assert ("data is gone. Using the copy" in told, "Fetching an input" in told) == (True, False)
    file = stranger.folder / "run.tar"
    assert "Fetching an input" in user("export", "-o", file).stderr
    record = members(file)["run.json"].decode()
    assert not any(word in record for word in ("mini-slurm", "researcher", "ssh", "/home"))

    cluster.ask("sh", "-c", "rm -rf ~/.packjob/blobs/*")
    reader = user.at(stranger.folder).setting(PACKJOB_CACHE=stranger.env["PACKJOB_CACHE"])
    told = reader("rerun", file, "--site", "mini-slurm", "--wait").stderr
    assert not re.search(r"Fetching (?!\d+ files? from)", told)  # nothing but the results
    assert reader.outputs == outputs
