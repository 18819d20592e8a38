"""Each cause is produced for real, and `why` has to name it."""

import json
import re
import shlex

import pytest

from tests.integration.minis import gate
from tests.integration.user import on, rarely, until

HTCONDOR = ["submit", "--site", "mini-htcondor"]
SLURM = ["submit", "--site", "mini-slurm"]
FAILURES = [
    ("def f(): 1 / 0\nf()", "crash", "in f\n.*\n    ZeroDivisionError: division by zero\n"),
    ("__import__('sklearn')", "module", "Add scikit-learn"),
    ("import json.nope", "module", "a version of json"),
    ("import subprocess; subprocess.run('ffmpeg')", "module", "no program ffmpeg"),
    ("import ctypes; ctypes.string_at(0)", "crash", "SIGSEGV"),
    ("open('data/a.csv')", "input", "in the project but was not sent"),
    ("open('/scratch/a.csv')", "input", "`mounts:`"),
    ("open('/dev/full', 'wb', 0).write(b'x')", "disk", "No space left"),
    ("import time; time.sleep(300)", "time", "--time 4s"),
]


def follow_advice(user, told):
    return user(*shlex.split(re.search(r"`packjob (retry .*?)`", told)[1]), "--wait")


@pytest.mark.parametrize("failure", [*FAILURES[:2], *rarely(*FAILURES[2:])], ids=lambda row: row[0])
def test_a_scripts_failure(plain, failure):
    script, cause, words = failure
    user = plain("outputs: model.pt").write(
        {"main.py": script, "data/a.csv": "", ".gitignore": "data"}
    )
    user("submit", "--scheduler=local", *["--time=2s"] * (cause == "time"), "--wait", code=1)
    found, told = user.why()
    assert found == cause
    assert re.search(words, told)
    assert len(told.splitlines()) < 10


@on("htcondor", others=["kubernetes", "slurm", "lsf"])
def test_a_crash_is_not_shown_as_a_missing_output(plain, submit):
    user = plain("outputs: model.pt").write({"main.py": "raise KeyError('loss')"})
    user(*submit, "--wait", code=1)
    cause, told = user.why()
    assert (cause, "KeyError: 'loss'" in told, "model.pt" in told) == ("crash", True, False)


@pytest.mark.exhaustive
def test_shared_memory(plain, engine):
    fill = "from multiprocessing.shared_memory import *; m = SharedMemory(None, True, 1 << 28)"
    user = plain().write({"main.py": f"{fill}\nm.buf[:] = bytes(1 << 28)"})
    user("submit", "--scheduler=local", "--runtime=docker", "--memory=64M", "--wait", code=1)
    assert user.why()[0] == "shared_memory"


def test_memory_and_the_advice_works(pool, plain):
    user = plain()
    user(*HTCONDOR, "--memory=256M", "--wait", "python", "-c", "b'x' * (400 << 20)", code=1)
    cause, told = user.why()
    assert (cause, "--memory 512M" in told) == ("memory", True)
    follow_advice(user, told)


@pytest.mark.exhaustive
def test_an_idle_job_is_told_the_nearest_request_which_then_runs(pool, plain):
    user = plain()
    user(*HTCONDOR, "--gpus=1", "--gpu-memory=100G", "--memory=1T", "--cpus=64", "true")
    cause, told = user.why()
    assert (cause, " --gpu-memory 80G --cpus 32 --memory 128G`" in told) == ("unmet", True)
    user("retry", "--memory=1G", "--cpus=1")  # other jobs may hold some of those
    follow_advice(user, user.why()[1])


def test_a_requirement_that_no_machine_meets(pool, plain):
    user = plain("htcondor: {requirements: TARGET.HasTape}")
    user(*HTCONDOR, "true")
    assert "    TARGET.HasTape\n" in user.why()[1]
    user("cancel")


@pytest.mark.exhaustive
@pytest.mark.parametrize(
    ("flags", "code", "nearest"),
    [("--queue=short --time=2h", 0, "--time 30m"), ("--memory=1T", 1, "--memory 64G")],
)
def test_a_request_that_slurm_parks_or_refuses(cluster, plain, flags, code, nearest):
    user = plain()
    user(*SLURM, *flags.split(), "true", code=code)
    cause, told = user.why()
    assert (cause, f" {nearest}`" in told) == ("unmet", True)
    follow_advice(user, told)


def test_a_misspelt_partition_gets_the_nearest_one(cluster, plain):
    (user := plain())(*SLURM, "--queue=shrot", "true", code=1)
    cause, told = user.why()
    assert (cause, 'Did you mean "short"?' in told, "--queue" in told) == ("unmet", True, True)


@pytest.mark.exhaustive
@on("lsf")
@pytest.mark.parametrize(
    ("flags", "code", "nearest"),
    [
        ("--memory=1T --gpus=9", 0, "--gpus 4 --memory 64G"),
        ("--queue=short --time=2h", 1, "--time 30m"),
    ],
)
def test_a_request_that_lsf_parks_or_refuses(plain, submit, flags, code, nearest):
    user = plain()
    user(*submit, *flags.split(), "true", code=code)
    cause, told = user.why()
    assert (cause, f" {nearest}`" in told) == ("unmet", True)
    follow_advice(user, told)


@pytest.mark.exhaustive
@on("slurm", "htcondor", "lsf", "kubernetes")
def test_a_job_that_only_waits_its_turn(plain, submit):
    first, second, words = plain(), plain(), [*submit, "--gpus=2", "--gpu-type=a100"]
    first(*words, "sleep", "300")
    first.reaches("running")
    second(*words, "true")
    until(lambda: second.why()[0] == "queued")  # once the machine reports its GPUs as taken
    second("cancel")
    first("cancel")


@pytest.mark.exhaustive
def test_an_image_that_cannot_be_pulled(pool, plain):
    user = plain("htcondor: {submit: {hold: true}}")
    with gate(pool, lambda _: None) as server:
        user("submit", "--site", pool.variant("gated", registry=server.host), "true")
    pool.ask("condor_release", user.unit()["job_id"])
    until(lambda: user.why()[0] == "image")
    assert server.host in user.why()[1]
    user("cancel")


@pytest.mark.exhaustive
def test_an_input_that_htcondor_cannot_download(pool, plain):
    user = plain("inputs: file:///not/there.tar")
    user(*HTCONDOR, "--wait", "true", code=1)
    cause, told = user.why()
    assert (cause, "/not/there.tar" in told) == ("input", True)
    user("cancel")


@on("slurm")
def test_a_mount_that_a_node_cannot_make(plain, submit):
    user = plain("mounts: ['/home/researcher:/data:ro', '/var/tmp:/data/absent']")
    user(*submit, "--sweep=x=1,2", "--wait", "echo", "{{x}}", code=1)
    first, _ = json.loads(user("why", "--json").stdout)["units"]
    assert first["cause"] == "input"
    assert "needs /home/researcher/absent. Make that" in first["summary"]
