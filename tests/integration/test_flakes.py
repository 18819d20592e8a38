"""A user's own flake, with Debian's Nix. None of these uses nixpkgs."""

import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

from tests import repositories
from tests.integration.toys import toy

FLAKE = Path(__file__).with_name("flake.nix").read_text()


def furnish(folder):
    (folder / "tools").mkdir(parents=True)
    shutil.copy(shutil.which("bash-static"), folder / "tools/bash")
    shutil.copy(shutil.which("busybox"), folder / "tools")
    (folder / "flake.nix").write_text(FLAKE)
    (folder / "greeting").write_text("hello")


@pytest.fixture
def using(plain):
    def user(reference, **keys):
        furnish((found := plain(nix=reference, **keys).unprivileged()).folder)
        return found

    return user


@pytest.mark.exhaustive
def test_a_package_runs_and_follows_the_files_that_it_reads_and_no_others(using):
    user = using(".")
    assert user("run", "greet").stdout == "hello\n"
    digest = user.digest()
    assert user.write({"train.py": "edited"}).digest("--locked") == digest
    told = user.write({"greeting": "servus"})("lock", "--check", code=1).stderr
    assert "the flake: added /nix/store/" in told
    assert user("run", "greet").stdout == "servus\n"
    assert f"Verified {digest}" in user("verify", min(user.latest.parent.glob("2*")).name).stdout


@pytest.mark.exhaustive
def test_a_dev_shell_gives_its_path_variables_and_hook_beside_the_named_requirements(using, engine):
    user = using(".#lab", requirements="requirements.txt").write(toy("1"))
    script = "greet; echo $LAB $HOOKED; python -c 'import toy'"
    for runtime in ("isolate", "docker"):
        ran = replace(user, program=user.program[-1:])(
            "run", "--runtime", runtime, "sh", "-c", script
        )
        assert ran.stdout == "hello\nvision hello\n"
    assert "Verified" in user("verify").stdout


@pytest.mark.exhaustive
def test_verify_names_the_file_that_a_flake_makes_at_random(using):
    user = using(".#random")
    user("lock")
    assert (
        "greeter-1.2: /nix/store/*-greeter-1.2/bin/greet: its content"
        in user("verify", code=1).stdout
    )


def test_a_flake_at_an_address_stays_at_its_revision(plain, tmp_path):
    furnish(tmp_path / "lab")
    first = repositories.commit(tmp_path / "lab", {})
    user = plain(nix=f"git+{(tmp_path / 'lab').as_uri()}").unprivileged()
    user("lock")
    assert first in user.lock[0]["flake"]["reference"]
    repositories.commit(tmp_path / "lab", {"greeting": "moved"})
    assert user("run", "greet").stdout == "hello\n"


def test_a_flake_with_inputs_needs_its_lock(plain, tmp_path):
    furnish(tmp_path / "lab")
    text = f'{{ inputs.lab.url = "path:{tmp_path}/lab"; outputs = {{ self, lab }}: lab.outputs; }}'
    user = plain(nix="env").write({"env/flake.nix": text})
    assert "no flake.lock" in user("build", code=2).stderr
    assert not (user.folder / "env/flake.lock").exists()

    nix = ["nix", "--extra-experimental-features", "nix-command flakes", "--store", tmp_path / "s"]
    subprocess.run([*nix, "flake", "lock", f"path:{user.folder}/env"], check=True)
    assert user("run", "greet").stdout == "hello\n"
    more = text.replace("outputs =", f'inputs.b.url = "path:{tmp_path}/lab"; outputs =', 1)
    told = user.write({"env/flake.nix": more.replace("lab }", "lab, b }")})("build", code=2).stderr
    assert "Run `nix flake lock`" in told


@pytest.mark.parametrize(
    ("reference", "text", "message"),
    [
        (".", "{ outputs = { self }: {", "syntax error"),
        (
            ".",
            FLAKE.replace("default = greeting", "default = greting"),
            "undefined variable 'greting'",
        ),
        (".#absent", FLAKE, "has neither packages.x86_64-linux.absent nor"),
        (".#failing", FLAKE, "> no luck"),
        ("./env", FLAKE, "there is no flake.nix in ./env"),
    ],
    ids=["syntax", "variable", "output", "build", "folder"],
)
def test_a_flake_that_fails_is_refused_with_nixs_own_cause(using, reference, text, message):
    assert message in using(reference).write({"flake.nix": text})("build", code=2).stderr
