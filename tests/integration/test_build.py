"""Locking and building, against the real indexes and against wheels made here."""

import os
import shutil
import signal
import subprocess
import tarfile
from dataclasses import replace
from pathlib import Path

import pytest

from tests.integration.toys import wheel
from tests.integration.user import until


@pytest.fixture
def toy(plain):
    return plain().write(wheel("toy", "1.0") | {"requirements.txt": "--find-links wheels\ntoy\n"})


@pytest.mark.parametrize(
    "python",
    ["3.12", *(pytest.param(f"3.{n}", marks=pytest.mark.exhaustive) for n in (8, 10, 14))],
)
def test_one_lock_gives_one_digest_whatever_else_differs(newcomer, tmp_path, python):
    files = {"requirements.txt": "numpy\nrich", "packjob.yaml": f"environment:\n python: {python}"}
    first = newcomer().write(files).setting(PACKJOB_CACHE=tmp_path / "first", PACKJOB_WORKERS=1)
    digest = first.setting(TZ="UTC", LC_ALL="C", PYTHONHASHSEED=1).digest()

    elsewhere = first.at(shutil.copytree(first.folder, tmp_path / "another földer"))
    other_umask = ["sh", "-c", 'umask 077; exec "$@"', "sh"]
    # An hour, so that certificates stay valid; the monotonic clock and files' times stay true.
    other_clock = ["faketime", "--exclude-monotonic", "-f", "+1h"]
    second = elsewhere.under(*other_umask, *other_clock).unprivileged()
    second = second.setting(PACKJOB_CACHE=tmp_path / "second cache", PACKJOB_WORKERS=5)
    second = second.setting(TZ="Asia/Kathmandu", LC_ALL="C.UTF-8", PYTHONHASHSEED=2)
    assert second.digest("--locked") == digest
    version = first("run", "python", "-c", "import numpy, rich, sys; print(sys.version)").stdout
    assert version.startswith(f"{python}.")


def test_modules_load_from_the_images_bytecode(toy):
    told = toy("run", "python", "-v", "-c", "import toy, json").stderr
    assert "code object from '/opt/env/lib/python3.8/site-packages/__pycache__/toy." in told
    assert "code object from /opt/env" not in told


def test_a_code_edit_builds_nothing_and_a_new_wheel_builds_one_layer(toy):
    digest = toy.digest()
    assert "Building" not in toy.write({"train.py": "edited"})("build").stderr
    assert toy.digest() == digest
    toy.write(wheel("other", "1.0") | {"requirements.txt": "-f wheels\ntoy\nother"})
    assert "Building 1 layer\n" in toy("build").stderr


def test_pins_stay_until_an_upgrade(toy):
    toy("lock")
    toy.write(wheel("toy", "2.0") | {"requirements.txt": "-f wheels\ntoy\nsix==1.16.0"})("lock")
    assert toy.pinned() == {"six": "1.16.0", "toy": "1.0"}
    toy("lock", "--upgrade")
    assert toy.pinned() == {"six": "1.16.0", "toy": "2.0"}


def test_a_lock_holds_no_address(digits):
    digits("lock")
    assert "scikit-learn" in digits.pinned()
    assert "://" not in (digits.folder / "packjob.lock").read_text()


@pytest.mark.exhaustive
def test_a_pyproject_gives_the_dependencies_and_the_python(newcomer):
    text = '[project]\nname = "a"\nversion = "1"\nrequires-python = "<3.9"\ndependencies = ["six"]'
    user = newcomer().write(
        {"pyproject.toml": text, "main.py": "import six, sys; print(sys.version)"}
    )
    user("init")
    assert user("run").stdout.startswith("3.8.")


def test_a_stale_lock_says_what_changed(toy):
    toy("lock")
    lock = (toy.folder / "packjob.lock").read_bytes()
    toy.write({"requirements.txt": "--find-links wheels\ntoy<2"})
    for command in (["build", "--locked"], ["lock", "--check"]):
        told = toy(*command, code=1).stderr
        assert "requirements.txt: removed toy\n  requirements.txt: added toy<2" in told
    assert (toy.folder / "packjob.lock").read_bytes() == lock


def test_an_unsolvable_pin_is_explained_and_the_lock_stays(plain):
    user = plain().write({"requirements.txt": "six==1.16.0\nsix<1.10"})
    lock = (user.folder / "packjob.lock").read_bytes()
    told = user("build", code=2).stderr
    assert "six==1.16.0" in told
    assert "Change the pins" in told
    assert (user.folder / "packjob.lock").read_bytes() == lock


def test_a_wheel_that_changed_since_it_was_locked_is_refused(toy, tmp_path):
    toy("lock")
    toy.write(wheel("toy", "1.0", {"toy.py": "swapped"}))
    assert "hash mismatch" in toy.setting(PACKJOB_CACHE=tmp_path)("build", code=1).stderr


@pytest.mark.exhaustive
def test_offline_builds_from_the_cached_packages_with_no_network(toy, tmp_path):
    digest = toy.digest()
    cut_off = toy.under("unshare", "--map-root-user", "--net")
    cut_off = cut_off.setting(PACKJOB_CACHE=tmp_path)
    assert "the cache lacks" in cut_off("build", "--offline", code=1).stderr
    blobs = Path(toy.env["PACKJOB_CACHE"], "blobs")
    shutil.copytree(blobs, tmp_path / "blobs", copy_function=os.link, dirs_exist_ok=True)
    assert cut_off.digest("--offline") == digest


def test_docker_and_oci_tools_read_the_one_archive(toy, engine):
    digest = toy.digest("-o", "image.tar")
    path = toy.folder / "image.tar"
    inspect = ["skopeo", "inspect", "--format", "{{.Digest}}", f"oci-archive:{path}"]
    assert subprocess.check_output(inspect, text=True).strip() == digest
    with path.open("rb") as file:
        (image,) = engine.images.load(file)
    try:
        command = ["python", "-c", "import toy; print(toy.VERSION)"]
        assert engine.containers.run(image, command, remove=True, network_mode="none") == b"1.0\n"
    finally:
        engine.images.remove(f"plain:env-{digest[7:19]}")
    toy("run", "true")
    with tarfile.open(toy.latest / "submitted/code.tar.gz") as code:
        assert "image.tar" not in code.getnames()


def test_progress_is_bars_on_a_terminal_and_lines_elsewhere(toy):
    assert "\x1b" not in toy("build", "-o", "a.tar").stderr
    on_terminal = ["script", "-qec", f"{toy.program[0]} build -o a.tar", "/dev/null"]
    screen = replace(toy.setting(TERM="xterm"), program=on_terminal)().stdout
    assert "━" in screen
    assert "MiB/s" in screen


@pytest.mark.exhaustive
def test_two_builds_at_once_agree(plain, tmp_path):
    user = plain()
    fresh = user.setting(PACKJOB_CACHE=tmp_path)
    builds = [fresh.start("build") for _ in range(2)]
    assert [build.communicate()[0].strip() for build in builds] == [user.digest()] * 2


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("number", "step"),
    [
        (signal.SIGINT, "layers"),
        (signal.SIGINT, "blobs"),
        (signal.SIGKILL, "tools"),
        (signal.SIGKILL, "layers"),
    ],
)
def test_an_interrupted_build_leaves_the_cache_sound(plain, tmp_path, number, step):
    user = plain()
    fresh = user.setting(PACKJOB_CACHE=tmp_path)
    build = fresh.start("build", "-o", "image.tar", process_group=0)
    until(lambda: any(tmp_path.glob(f"{step}/*")))
    os.killpg(build.pid, number)
    assert "Traceback" not in build.communicate()[1]
    assert build.returncode in (128 + number, -number)
    assert sorted(path.name for path in user.folder.iterdir()) == ["packjob.lock", "packjob.yaml"]
    assert fresh.digest() == user.digest()
