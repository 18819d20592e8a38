"""The rules that the strict mini clusters take from real sites."""

import json
import shlex
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
import yaml

from tests.integration.barrier import WAIT
from tests.integration.user import on, until

SLURM = ["submit", "--site", "mini-slurm"]
HOG = "import os; b'x' * (400 << 20); print(os.environ['PACKJOB_ATTEMPT'])"
exhaustive = pytest.mark.exhaustive
with_cgroups = pytest.mark.skipif(
    not Path("/sys/fs/cgroup/memory").is_dir(), reason="the cluster needs cgroup version 1 for this"
)


def added(user, mini, name):
    login = ["--ssh", mini.keys["ssh"], "--ssh-options", shlex.join(mini.keys["ssh_options"])]
    return Path(json.loads(user("site", "add", name, *login, "--json").stdout)["path"]).read_text()


@contextmanager
def in_profile(mini, line):
    """The line runs before each command over ssh."""
    mini.ask("sh", "-c", '(echo "$0"; cat ~/.bashrc) >~/new && mv ~/new ~/.bashrc', line)
    try:
        yield
    finally:
        mini.ask("sh", "-c", "sed -i 1d ~/.bashrc")


def test_site_add_finds_the_commands_and_the_option_that_is_refused(cluster, plain):
    user = plain()
    assert "\n  omit: [mem]\n" in added(user, cluster, "found")
    site = cluster.variant("naive", slurm={"omit": []})
    told = user("submit", "--site", site, "true", code=1).stderr
    assert ("does not support --mem" in told, "slurm.omit" in told) == (True, True)


@pytest.mark.exhaustive
@with_cgroups
def test_a_job_over_its_memory_is_killed_and_gets_twice_as_much(cluster, plain):
    user = plain("retries: 1")
    assert user(*SLURM, "--memory=256M", "--wait", "python", "-c", HOG).stdout == "2\n"
    assert json.loads((user.latest / "attempt-1/exit.json").read_text())["cause"] == "memory"
    assert user.unit()["memory_mib"] == 512


@with_cgroups
def test_with_a_private_tmp_and_no_stated_disks_the_image_outlasts_the_job(cluster, plain):
    plain()(*SLURM, "--disk=1G", "--gpu-type=t4", "--gpus=1", "--wait", "true")
    assert cluster.ask("sh", "-c", "ls /var/tmp/packjob-cache-*/*/ready", on="node1")


def test_setup_lines_reach_the_login_node_and_the_job(cluster, plain):
    setup = {"login": "export A=login", "node": ["export B=node", "export DISK=/var/tmp/named"]}
    keys = {"setup": setup, "pass_env": ["A", "B"], "node_cache": "$DISK/${SLURM_CLUSTER_NAME}"}
    words = ["submit", "--site", cluster.variant("set-up", **keys), "--wait", "--gpu-type=t4"]
    user = plain()
    assert user(*words, "--gpus=1", "sh", "-c", "echo $A $B").stdout == "login node\n"
    assert cluster.ask("ls", "/var/tmp/named/mini", on="node1").startswith("packjob-cache-")
    cluster.variant("set-up", setup={"node": ["module load absent", "true"]})
    told = user(*words, "true", code=1).stderr
    assert ("no module absent" in told, "a line of setup.node failed" in told) == (True, True)


def test_a_broken_setup_line_submits_nothing_and_strands_no_run(cluster, plain):
    user, submit = plain(), ["submit", "--site=renamed", "--wait", "true"]
    cluster.ask("touch", "/home/researcher/module")
    cluster.variant("renamed", setup={"login": "rm ~/absent"})
    assert "Correct setup.login" in user(*submit, code=2).stderr
    assert not user.latest.exists()
    cluster.variant("renamed", setup={"login": "test -e ~/module"})
    user(*submit[:2], "true")
    cluster.ask("rm", "/home/researcher/module")
    cluster.variant("renamed")
    user.reaches("done")


def test_apptainer_is_loaded_as_a_module(cluster, plain):
    assert plain()(*SLURM, "--runtime=apptainer", "--wait", "echo", "ran").stdout == "ran\n"


def test_a_sweep_past_the_submit_limit_finishes_with_no_further_command(cluster, plain, barrier):
    user = plain(barrier.keys)
    sweep = ["--queue=short", "--time=5m", "--sweep=x=" + ",".join("12345678")]
    told = user(*SLURM, *sweep, "sh", "-c", f"{WAIT}; echo {{{{x}}}} >made").stderr
    assert "submits the other 4 as there is room" in told
    assert "limits how many jobs" in user.units()["x=8"]["detail"]
    user("cancel", "--unit=x=7")
    barrier.open()
    run = f"/home/researcher/.packjob/runs/{user.latest.resolve().name}"
    ended = ["sh", "-c", f"ls {run}/units/*/exit.json 2>/dev/null | wc -l"]
    until(lambda: cluster.ask(*ended) == "7\n")
    until(lambda: user.states() == ["done"] * 6 + ["cancelled", "done"])
    until(lambda: "backlog.sh" not in cluster.ask("ps", "-eo", "args"))
    assert "x=7" not in cluster.ask("ls", f"{run}/units")


@exhaustive
def test_a_backlog_whose_script_was_killed_goes_on_at_the_next_status(cluster, plain, barrier):
    user, site = plain(barrier.keys), cluster.variant("few", slurm={"max_queued": 1})
    user("submit", "--site", site, "--sweep=x=1,2,3", "sh", "-c", f"{WAIT}; echo {{{{x}}}}")
    assert len(cluster.ask("squeue", "--array", "--noheader").splitlines()) == 1
    cluster.ask("pkill", "-KILL", "-f", "backlog.sh")
    barrier.open()
    until(lambda: user.states() == ["done"] * 3)
    assert [unit["attempts"] for unit in user.units().values()] == [1, 1, 1]


@exhaustive
def test_cancelling_a_run_ends_its_backlog_and_a_retry_starts_another(cluster, plain, barrier):
    user, site = plain(barrier.keys), cluster.variant("few", slurm={"max_queued": 2})
    user("submit", "--site", site, "--sweep=x=1,2,3,4", "sh", "-c", f"{WAIT}; echo {{{{x}}}}")
    user("cancel")
    until(lambda: user.states() == ["cancelled"] * 4)
    until(lambda: "backlog.sh" not in cluster.ask("ps", "-eo", "args"))
    barrier.open()
    user("retry", "--wait")
    assert user.states() == ["done"] * 4


def test_a_wait_asks_the_controller_once_and_follows_the_files(cluster, plain):
    count = """squeue() { echo >>~/queries; /opt/slurm/bin/squeue "$@"; }; squeue "$@" """
    cluster.ask(
        "sh", "-c", 'mkdir -p ~/bin; echo "$0" >~/bin/squeue; chmod +x ~/bin/*; :>~/queries', count
    )
    site = cluster.variant("counting", setup={"login": "PATH=~/bin:$PATH"})
    user, began = plain().setting(PACKJOB_POLL_INTERVAL="5m"), time.monotonic()
    assert "is running" in user("submit", "--site", site, "--wait", "sleep", "3").stderr
    assert time.monotonic() - began < 300, "it waited for the next query"
    assert 1 <= len(cluster.ask("sh", "-c", "cat ~/queries")) <= 3


def test_site_add_reads_the_pools_time_limit(pool, newcomer):
    assert "\n  default: 6300s\n" in added(newcomer(), pool, "limited")


def test_a_job_stays_with_its_schedd_when_the_user_switches(pool, plain):
    waiting = "htcondor: {requirements: 'false'}\ncheckpoint: ckpt/"
    first, second = plain(waiting), plain(waiting)
    submit = ["submit", "--site=mini-htcondor", "--runtime=isolate", "true"]
    first(*submit)
    name = until(
        lambda: [n for n in pool.ask("condor_status", "-schedd", "-af", "Name").split() if "@" in n]
    )
    with in_profile(pool, f"export _condor_SCHEDD_HOST={name[0]}"):
        second(*submit)
        assert first.unit()["state"] == "queued"
        first("cancel")
        first.reaches("cancelled")
    assert second.latest.resolve().name in pool.ask(
        "condor_q", "-name", name[0], "-af", "PackjobRun"
    )
    assert second.unit()["state"] == "queued"
    assert "spool cannot be read here" in second("cancel").stderr
    second.reaches("cancelled")


@exhaustive
def test_a_hold_by_the_machines_memory_policy_doubles_the_memory(pool, plain):
    hog = "import os, time; a = b'x' * (400 << 20)\n"
    hog += "if os.environ['PACKJOB_ATTEMPT'] == '1': time.sleep(300)"
    user = plain("retries: 1")
    user(
        "submit",
        "--site=mini-htcondor",
        "--runtime=isolate",
        "--memory=256M",
        "--wait",
        "python",
        "-c",
        hog,
    )
    assert (user.unit()["memory_mib"], user.unit()["attempts"]) == (512, 2)


@exhaustive
def test_docker_jobs_may_name_their_image_by_its_tag(pool, plain):
    site = pool.variant("tagging", htcondor=pool.keys["htcondor"] | {"docker_image": "tag"})
    (user := plain())("submit", "--site", site, "--wait", "true")
    assert "/plain:env-" in (user.latest / "submitted/job.sub").read_text()


@exhaustive
def test_a_sif_goes_through_the_staging_folder(pool, plain):
    staging = {"folder": "/home/researcher/sifs", "url": "file:///home/researcher/sifs"}
    site = pool.variant("staged", htcondor={"staging": staging}, mounts=[], runtime="apptainer")
    assert plain()("submit", "--site", site, "--wait", "echo", "ran").stdout == "ran\n"
    assert pool.ask("ls", staging["folder"]).endswith(".sif\n")


def test_the_namespace_refuses_a_job_that_sleeps_and_the_transfer_pod_is_none(kubernetes, plain):
    plain()("submit", "--site=mini-kubernetes", "--wait", "true")
    assert "porter" in kubernetes.admin("get", "pods")
    assert "porter" not in kubernetes.admin("get", "jobs")
    with pytest.raises(AssertionError, match="may not sleep"):
        kubernetes.admin("create", "job", "idle", "--image=a", "--", "sleep", "9")


@on("slurm", others=["htcondor", "kubernetes", "box"])
def test_gc_frees_only_what_was_fetched_and_the_runs_stay_usable(request, submit, plain, barrier):
    mini = request.getfixturevalue(
        {"htcondor": "pool", "slurm": "cluster"}.get(
            kind := request.node.callspec.params["submit"], kind
        )
    )
    keys = yaml.safe_load((mini.sites / f"{submit[-1]}.yaml").read_text())
    (mini.sites / "tidy.yaml").write_text(json.dumps(keys | {"store": f"~/tidy-{kind}"}))
    user, submit = plain(barrier.keys), ["submit", "--site=tidy"]

    def freed(*flags):
        return json.loads(user("gc", "--site=tidy", "--json", *flags).stdout)["freed"]

    assert freed() == 0
    user(*submit, "--wait", "sh", "-c", "echo one >made; [ $PACKJOB_ATTEMPT = 2 ]", code=1)
    fetched = user.latest.resolve()
    user(*submit, "sh", "-c", f"{WAIT}; echo two >made")
    (fetched / "outputs/made").rename(fetched / "moved")
    assert freed() == 0
    (fetched / "outputs/made").write_text("own\n")
    assert "outputs/made has changed here" in user("gc", "--site=tidy").stderr
    (fetched / "moved").rename(fetched / "outputs/made")
    assert 0 < freed("--dry-run") == freed() < 5 << 20
    barrier.open()
    user.reaches("done")
    assert "it is not fully fetched" in user("gc", "--site=tidy").stderr
    user("fetch")
    assert user.outputs == {"made": b"two\n"}
    assert freed() > (0 if kind in ("kubernetes", "htcondor") else 50 << 20)
    for command in ("fetch", "logs", "status"):
        user(command, fetched.name)
    user("retry", fetched.name, "--wait")
    assert (fetched / "attempt-1/outputs/made").read_text() == "one\n"
