"""Runs as another machine sees them, and what their jobs have used. The GPUs are stand-ins."""

import gzip
import json
import shutil
import subprocess
from pathlib import Path

import pytest

from packjob.runs.run import Run
from tests.integration.barrier import WAIT
from tests.integration.user import on, until

DRIVER = Path(__file__).with_name("stand_in_gpus.c")


@pytest.fixture
def elsewhere(newcomer, tmp_path):
    """A user on another machine, who has the sites' files and nothing else."""
    return newcomer().setting(PACKJOB_CACHE=tmp_path / "cache")


@on("slurm", others=["htcondor", "kubernetes", "box"])
def test_another_machine_finds_a_run_fetches_it_and_leaves_word_of_its_removal(
    plain, submit, elsewhere
):
    user = plain("resources: {memory: 256M}\nsecrets: [TOKEN]").setting(TOKEN="hunter2")
    name = user(
        *submit, "--label=afar", "--tag=far", "sh", "-c", "echo hello; echo x >model"
    ).stdout.strip()
    run = Run(user.latest.resolve())
    header, _, rest = run.transport.read(run.site_folder, ".record").partition(b"\n")
    assert b"hunter2" not in header + gzip.decompress(rest)
    user.reaches("done")

    elsewhere("status", "--all", *submit[1:3])
    assert [row["state"] for row in elsewhere.rows("--tag=far")] == ["done"]
    elsewhere("fetch", "afar", *submit[1:3])
    assert (elsewhere.latest.resolve().name, elsewhere.outputs) == (name, {"model": b"x\n"})
    code = "submitted/code.tar.gz"
    assert (elsewhere.latest / code).read_bytes() == (user.latest / code).read_bytes()
    elsewhere("rm", "afar")
    assert "`packjob rm` on " in user("fetch", code=1).stderr
    user("rm", "afar")


@pytest.mark.exhaustive
@on("slurm", "htcondor", "kubernetes")
def test_a_retry_from_another_machine_is_not_repeated_and_its_outputs_arrive(
    plain, submit, elsewhere
):
    user, script = (
        plain("resources: {memory: 256M}"),
        "echo $PACKJOB_ATTEMPT >f; [ {{n}} -le $(cat f) ]",
    )
    user(*submit, "--wait", "--sweep=n=1,2", "sh", "-c", script, code=1)
    name = user.latest.resolve().name
    listed = json.loads(elsewhere("status", "--all", *submit[1:3], "--json").stdout)["runs"]
    assert [[unit["state"] for unit in it["units"]] for it in listed if it["run"] == name] == [
        ["done", "failed"]
    ]
    elsewhere.setting(PACKJOB_CACHE=user.env["PACKJOB_CACHE"])("retry", name, "--wait")
    assert "retried from another machine" in user("retry", code=2).stderr
    user("fetch")
    files = (user.latest / "units/n=2" / it / "outputs/f" for it in ("attempt-1", "."))
    assert [path.read_text() for path in files] == ["1\n", "2\n"]


@pytest.mark.exhaustive
@on("slurm")
def test_a_pipeline_brings_along_the_run_that_it_reuses(plain, submit, elsewhere):
    user = plain("steps: {a: {command: touch x}, b: {command: 'touch {{n}}', after: [a]}}")
    for n in (1, 2):
        user(*submit, "--wait", f"--var=n={n}")
    elsewhere("fetch", user.latest.resolve().name, *submit[1:3])
    for path in ("a/outputs/x", "b/outputs/2"):
        assert (elsewhere.latest / "units" / path).exists()


@on("htcondor", others=["slurm", "kubernetes"])
def test_status_shows_the_gpu_of_a_running_job_and_why_finds_it_idle(plain, submit, barrier):
    env = "env: {LD_LIBRARY_PATH: ., STAND_IN_GPUS: '1', STAND_IN_USE: '990'}\n"
    cuda = (user := plain(barrier.keys + env)).folder / "libcuda.so.1"
    subprocess.run(["gcc", "-shared", "-fPIC", DRIVER, "-o", cuda], check=True)
    shutil.copy(cuda, user.folder / "libnvidia-ml.so.1")
    user(*submit, "--gpus=1", "--memory=1G", "sh", "-c", WAIT)
    unit = until(lambda: (unit := user.unit())["gpu_percent"] is not None and unit)
    assert (unit["state"], unit["gpu_percent"], unit["peak_gpu_memory_mib"]) == (
        "running",
        0,
        12 << 10,
    )
    barrier.open()
    user.reaches("done")
    told = user("why").stdout
    assert ("Its GPU sat idle." in told, "`--memory 512M --time 10m`" in told) == (True, True)


@pytest.mark.exhaustive
@on("slurm")
def test_the_peak_memory_covers_every_repeat(plain, submit):
    hog = "import os; held = b'x' * (100 << 20 if os.environ['PACKJOB_REPEAT'] == '0' else 1)"
    (user := plain())(
        *submit, "--wait", "--nodes=2", "--repeat=3", "--memory=256M", "python", "-c", hog
    )
    assert user.unit()["peak_memory_mib"] >= 100
