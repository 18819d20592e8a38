"""A machine that has only sshd. The HTCondor pool's machine serves, and its GPUs are stand-ins."""

import json
import shlex

import pytest

from tests.integration.barrier import WAIT
from tests.integration.user import until

NVIDIA_SMI = """#!/bin/sh
case $* in
    *compute-apps*) cat /home/researcher/gpu-users ;;
    *compute_cap*) printf 'GPU-a, 7.5\\nGPU-b, 8.0\\n' ;;
    *memory.total*) printf 'GPU-a, 15360 MiB\\nGPU-b, 81920 MiB\\n' ;;
    *) printf 'GPU-a, Tesla T4, 595.45\\nGPU-b, NVIDIA A100, 595.45\\n' ;;
esac
"""
SHOW = ["sh", "-c", f"echo $CUDA_VISIBLE_DEVICES; {WAIT}"]
exhaustive = pytest.mark.exhaustive


@pytest.fixture
def with_gpus(box):
    install = 'cd; mkdir -p gpus; printf %s "$0" >gpus/nvidia-smi; chmod +x gpus/*; :>gpu-users'
    box.ask("sh", "-c", install, NVIDIA_SMI)
    return ["submit", "--site", box.variant("gpu-box", setup={"login": "PATH=~/gpus:$PATH"})]


@pytest.mark.exhaustive
def test_it_is_added_and_checked_like_a_cluster(box, newcomer):
    login = ["--ssh", box.keys["ssh"], "--ssh-options", shlex.join(box.keys["ssh_options"])]
    user = newcomer()
    found = json.loads(user("site", "add", "mine", *login, "--scheduler=local", "--json").stdout)
    assert (found["scheduler"], found["machines"], found["gpus"]) == ("local", 1, {})
    assert json.loads(user("site", "check", "mine", "--json").stdout)["ok"]
    assert "has 0 that fit it" in user("site", "check", "mine", "--gpus=1", code=2).stderr


def test_jobs_wait_for_free_gpus_and_outlive_the_connection(box, with_gpus, plain, barrier):
    box.ask("sh", "-c", "printf 'GPU-a, 9000\\nGPU-b, 80\\n' >~/gpu-users")
    first, second = plain(barrier.keys), plain(barrier.keys)
    first(*with_gpus, "--gpus=1", *SHOW)
    first.awaits("1\n")
    second(*with_gpus, "--gpus=1", *SHOW)
    until(lambda: "waits for a GPU" in (second.unit()["detail"] or ""))

    box.ask("pkill", "-f", "sshd.*researcher", user="root")
    barrier.open()
    run = f"/home/researcher/.packjob/runs/{second.latest.resolve().name}"
    until(lambda: box.login.exec_run(["test", "-e", f"{run}/exit.json"]).exit_code == 0)
    assert (first.unit()["state"], second.reaches("done")["state"]) == ("done", "done")
    assert second("logs").stdout == "1\n"


@exhaustive
def test_a_job_gets_a_gpu_that_fits_or_is_refused(with_gpus, plain):
    user, show = plain(), ["--gpus=1", "--wait", "printenv", "CUDA_VISIBLE_DEVICES"]
    assert user(*with_gpus, "--gpu-memory=40G", *show).stdout == "1\n"
    assert "Tesla T4, NVIDIA A100" in user(*with_gpus, "--gpu-type=H100", *show, code=2).stderr


@exhaustive
def test_a_sweep_runs_in_turns_and_a_reboot_loses_no_file(box, plain, barrier):
    user, script = plain(barrier.keys), f"echo {{{{x}}}} | tee made; {WAIT}"
    user("submit", "--site=box", "--sweep=x=1,2,3", "--at-once=1", "sh", "-c", script)
    until(lambda: user("logs", "--unit=x=1").stdout)
    user("cancel", "--unit=x=3")
    assert user.states() == ["running", "queued", "cancelled"]
    box.ask("pkill", "-KILL", "-f", r"queue\.sh|submitted/\w+\.sh", user="root")
    until(lambda: user.states() == ["lost", "lost", "cancelled"])
    barrier.open()
    user("retry", "--wait")
    assert (user.latest / "units/x=1/attempt-1/outputs/made").read_text() == "1\n"


@exhaustive
def test_retries_roles_and_a_shell_work(box, plain):
    submit = ["submit", "--site=box", "--wait"]
    attempt = ["sh", "-c", "echo $PACKJOB_ATTEMPT; [ $PACKJOB_ATTEMPT = 2 ]"]
    assert plain("retries: 1")(*submit, *attempt).stdout == "1\n2\n"
    roles = "roles: {a: {main: true, command: echo main}, b: {replicas: 2, command: sleep 300}}"
    assert plain(roles)(*submit).stdout == "main\n"
    assert "/opt/env/bin" in plain()("shell", "--site=box", stdin="which python\n").stdout


def test_a_clusters_login_node_is_never_taken_for_one(pool, plain):
    told = plain()("submit", "--site=mini-htcondor", "--scheduler=local", "true", code=2).stderr
    assert "may not run on its login node" in told
