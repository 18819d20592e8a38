"""What goes wrong between a laptop and a node, on the real mini clusters."""

import hashlib
import itertools
import os
import re
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests import servers
from tests.integration.barrier import WAIT
from tests.integration.minis import gate, has_uploaded
from tests.integration.user import on, rarely, until

SLURM = ["submit", "--site", "mini-slurm"]
CLUSTERS = on("slurm", others=["htcondor"])
WAITING = ["sh", "-c", "echo ready; sleep 300"]
LARGE = 8 << 20


@pytest.fixture
def mini(request, submit):
    return request.getfixturevalue("pool" if "mini-htcondor" in submit else "cluster")


def queued(mini, name):
    """The scheduler's live jobs of that name."""
    if mini.keys["scheduler"] == "slurm":
        return mini.ask("squeue", "--noheader", f"--name={name}", "--format=%i").split()
    live = f'JobBatchName == "{name}" && JobStatus != 3'
    return mini.ask("condor_q", "-constraint", live, "-af", "ClusterId").split()


def settled(user):
    return until(lambda: (unit := user.unit())["detail"] != "it is being submitted" and unit)


@contextmanager
def fragile(mini):
    """A site that is reached through a relay, on a connection for each command."""
    config = Path(mini.keys["ssh_options"][1]).read_text()
    port = int(re.search(r"Port (\d+)", config)[1])
    with servers.relaying(port) as relay:
        own = [f"-p{relay.port}", f"-oHostKeyAlias=[127.0.0.1]:{port}", "-oControlPath=none"]
        yield mini.variant("fragile", ssh_options=[*own, *mini.keys["ssh_options"]]), relay


@CLUSTERS
def test_a_kill_at_any_step_of_submit_leaves_no_run_or_one_that_can_be_cancelled(
    mini, plain, submit, tmp_path
):
    """Each step on the site is a call of ssh, which is made to kill its caller first."""
    (tmp_path / "ssh").write_text(
        f'#!/bin/sh\necho >>"$CALLS"\n[ "$(wc -l <"$CALLS")" != "$STEP" ] || kill -KILL $PPID\n'
        f'exec {shutil.which("ssh")} "$@"\n'
    )
    (tmp_path / "ssh").chmod(0o755)
    outcomes = set()
    for step in itertools.count(1):
        user, name = plain("grace: 2s").write({"step": str(step)}), f"killed-{step}"
        path, calls = f"{tmp_path}:{os.environ['PATH']}", tmp_path / name
        doomed = user.setting(PATH=path, CALLS=calls, STEP=step)
        (process := doomed.start(*submit, f"--name={name}", *WAITING)).communicate()
        jobs = []
        if user.latest.exists():
            is_lost = settled(user)["state"] == "lost"
            jobs = queued(mini, name)
            assert len(jobs) == (0 if is_lost else 1)
            user("retry")
            assert len(queued(mini, name)) == 1
            user("cancel")
            user.reaches("cancelled")
        assert queued(mini, name) == []
        outcomes.add((process.returncode, len(jobs)))
        if process.returncode == 0:
            break
    assert outcomes == {(-9, 0), (-9, 1), (0, 1)}


@CLUSTERS
def test_a_submit_command_that_outlives_packjob_makes_no_orphan(mini, plain, submit):
    real = {"slurm": "sbatch", "htcondor": "condor_submit"}[mini.keys["scheduler"]]
    pause = "touch ~/begun; until rm ~/go 2>/dev/null; do sleep 0.1; done"
    slow = ["sh", "-c", f'{pause}; {real} "$@"', "sh"]
    user, site = plain(), mini.variant("slow", submit_command=slow)
    process = user.start("submit", "--site", site, "--name=slow", *WAITING)
    until(lambda: mini.login.exec_run(["rm", "/home/researcher/begun"]).exit_code == 0)
    process.kill()
    assert "Nothing to retry" in user("retry").stderr
    cancelling = user.start("cancel")
    mini.ask("touch", "/home/researcher/go")
    _, stderr = cancelling.communicate()
    assert cancelling.returncode == 0, stderr
    user.reaches("cancelled")
    assert queued(mini, "slow") == []


def test_a_job_that_slurm_took_without_saying_so_is_found(cluster, plain, barrier):
    mute = ["sh", "-c", 'sbatch "$@" >/dev/null; echo Socket timed out >&2; false', "sh"]
    site = cluster.variant("mute", submit_command=mute)
    (user := plain(barrier.keys))("submit", "--site", site, "sh", "-c", f"{WAIT}; echo 1")
    barrier.open()
    assert user("logs", "-f").stdout == "1\n"
    assert user.unit()["state"] == "done"


def test_an_upload_that_is_cut_leaves_nothing_and_the_next_one_works(cluster, plain):
    data = os.urandom(LARGE)
    user = plain("inputs: data").write({"data": data})
    plain()(*SLURM, "--wait", "true")
    with fragile(cluster) as (site, relay):
        relay.cut_after = LARGE // 2
        assert "cannot be reached" in user("submit", "--site", site, "true", code=1).stderr
        assert not list(user.folder.glob("packjob-runs/[!.]*"))
        until(lambda: ".draft" not in cluster.ask("sh", "-c", "ls -A ~/.packjob/blobs"))
        relay.cut_after = None
        told = user("submit", "--site", site, "--wait", "sha256sum", "data").stdout
    assert told.startswith(hashlib.sha256(data).hexdigest())


def test_a_fetch_that_is_cut_goes_on_from_there(cluster, plain):
    user, make = plain(), f"head -c {LARGE} /dev/urandom | tee big | sha256sum"
    with fragile(cluster) as (site, relay):
        user("submit", "--site", site, "sh", "-c", make)
        told = user("logs", "-f").stdout
        relay.cut_after = LARGE * 7 // 8
        user("fetch", code=1)
        assert user.outputs == {}
        relay.carried = 0
        user("fetch")
    assert relay.carried < LARGE * 5 // 8
    assert told.startswith(hashlib.sha256(user.outputs["big"]).hexdigest())


@CLUSTERS
def test_a_wait_outlasts_a_restart_of_the_scheduler(mini, plain, submit, barrier):
    user, daemon = plain(barrier.keys), ["-x", "slurmctld|condor_schedd"]
    waiting = user.start(*submit, "--wait", "sh", "-c", f"echo ready; {WAIT}; echo end >made")
    assert waiting.stdout.readline() == "ready\n"
    before = {*mini.ask("pgrep", *daemon).split()}
    mini.ask("pkill", *daemon, user="root")
    until(lambda: {*mini.login.exec_run(["pgrep", *daemon]).output.decode().split()} - before)
    barrier.open()
    _, told = waiting.communicate()
    assert waiting.returncode == 0, told
    assert user.outputs == {"made": b"end\n"}


def kill_node(mini, host):
    if mini.keys["scheduler"] == "slurm":
        mini.machines[host].restart(timeout=0)
        # The controller does this by itself when a node has been silent for five minutes.
        mini.ask("scontrol", "update", f"nodename={host}", "state=down", "reason=x", user="root")
        mini.machines[host].restart(timeout=0)
    else:
        mini.ask("pkill", "-KILL", "-x", "condor_starter|bwrap", user="root")


@pytest.mark.exhaustive
@on("slurm", "htcondor-isolate")
def test_a_job_whose_node_is_killed_starts_again(mini, plain, submit):
    script = (
        "n=$PACKJOB_ATTEMPT; mkdir -p ckpt; echo $n >>ckpt/n; echo ready; [ $n = 2 ] || sleep 300"
    )
    user = plain("checkpoint: ckpt")
    user(*submit, "sh", "-c", script)
    user.awaits("ready")
    if "mini-htcondor" in submit:
        until(lambda: has_uploaded(mini, user))
    kill_node(mini, user.reaches("running")["host"])
    user.reaches("done", 300)
    user("fetch")
    assert user.outputs == {"ckpt/n": b"1\n2\n"}


def test_what_a_job_wrote_before_its_node_was_killed_is_fetched(cluster, plain):
    user = plain()
    user(*SLURM, "sh", "-c", "echo half >made; echo ready; sleep 300")
    user.awaits("ready")
    kill_node(cluster, user.reaches("running")["host"])
    until(lambda: user.unit()["state"] in ("failed", "lost"))
    assert user.why()[0] in ("node", "lost")
    user("fetch")
    assert user.outputs == {"made": b"half\n"}


@pytest.mark.parametrize("status", [503, *rarely(429)])
def test_a_registry_that_falters_is_waited_for_and_one_that_fails_leaves_no_run(
    pool, plain, status
):
    user, failures = plain(), [2]

    def falter(request):
        if request.method == "PUT" and failures[0]:
            failures[0] -= 1
            return status, b"", {"Retry-After": 0}
        return None

    with gate(pool, lambda _: (status, b"", {"Retry-After": 0})) as server:
        site = pool.variant("faltering", registry=f"{server.host}/{status}")
        assert str(status) in user("submit", "--site", site, "true", code=1).stderr
    assert not user.latest.exists()
    with gate(pool, falter) as server:
        user("submit", "--site", pool.variant(site, registry=f"{server.host}/{status}"), "true")
        user("cancel")
    assert failures == [0]


def test_a_full_store_is_named_and_left_clean(cluster, plain):
    """The login node's /dev/shm holds 64 MiB."""
    user = plain("inputs: data").write({"data": bytes(70 << 20)})
    site = cluster.variant("small", store="/dev/shm/store")
    told = user("submit", "--site", site, "true", code=1).stderr
    assert "the disk of /dev/shm/store has 64 MiB left" in told
    assert not user.latest.exists()
    assert cluster.ask("find", "/dev/shm", "-type", "f") == ""


def test_a_fetch_onto_a_full_disk_is_finished_once_there_is_room(cluster, plain, tmp_path):
    user = plain()
    user(*SLURM, "sh", "-c", f"head -c {LARGE} /dev/urandom | tee big | sha256sum")
    digest = user("logs", "-f").stdout.split()[0]
    script = """
        mount -t tmpfs -o size=4m none "$0"; cp -a . "$0"; cd "$0"
        "$@" || echo failed; mount -o remount,size=20m "$0"; "$@"
        sha256sum packjob-runs/latest/outputs/big
    """
    told = user.under("unshare", "-rm", "sh", "-ec", script, str(tmp_path))("fetch")
    assert "No space left on device. Free some space" in told.stderr
    assert told.stdout.split()[:2] == ["failed", digest]


def test_an_event_log_that_is_cut_in_mid_line_still_gives_the_state(pool, plain):
    user = plain()
    run = user("submit", "--site=mini-htcondor", "sh", "-c", "exit 3").stdout.strip()
    user.reaches("failed")
    cut = "n=$(grep -b ^005 $0 | cut -d: -f1); truncate -s $((n + 12)) $0"
    pool.ask("sh", "-c", cut, f"/home/researcher/.packjob/runs/{run}/htcondor.log")
    assert user.reaches("failed")["exit_code"] == 3


@CLUSTERS
def test_commands_at_once_submit_once_and_fetch_whole(mini, plain, submit, barrier):
    script = f"[ $PACKJOB_ATTEMPT = 2 ] && {WAIT} && head -c {LARGE} /dev/zero >big"
    user = plain(barrier.keys)
    user(*submit, "--name=twice", "--wait", "sh", "-c", script, code=1)

    def together(*commands):
        processes = [user.start(*words.split()) for words in commands]
        told = [process.communicate()[1] for process in processes]
        assert [process.returncode for process in processes] == [0] * len(commands), told
        return "".join(told)

    assert together("retry", "retry", "status", "fetch", "retry").count("Submitted") == 1
    assert len(queued(mini, "twice")) == 1
    barrier.open()
    user.reaches("done")
    together("fetch", "fetch", "logs", "fetch")
    assert user.outputs == {"big": bytes(LARGE)}


@on("local", others=["slurm", "htcondor", "kubernetes"])
def test_a_job_that_ignores_sigterm_is_killed_after_its_grace(plain, submit):
    user, stubborn = (
        plain("grace: 2s"),
        ["sh", "-c", "trap '' TERM; touch made; echo ready; sleep 300"],
    )
    user.exceeds_time(*submit, *stubborn)
    assert (user.unit()["exit_code"], user.why()[0], user.outputs) == (137, "time", {"made": b""})
    user(*submit, *stubborn)
    user.awaits("ready")
    user("cancel")
    user.reaches("cancelled")


@on("local", others=["slurm", "htcondor", "kubernetes"])
def test_nothing_that_points_out_of_the_working_folder_is_fetched(plain, submit, barrier):
    script = (
        "mkdir out; echo kept >out/real; ln -s real out/inner; ln -s /etc/passwd out/file; "
        "ln -s /etc out/folder; ln -s ../.. out/up; mkfifo out/pipe; ln -s /etc linked; "
        f"echo ready; {WAIT}"
    )
    user = plain(f"{barrier.keys}outputs: [out, linked/passwd, 'out/folder/*']")
    user(*submit, "sh", "-c", script)
    user.awaits("ready")
    user("fetch")
    assert user.outputs == {"out/real": b"kept\n"}
    barrier.open()
    assert "out/file is a link to /etc/passwd" in user("logs", "-f").stderr
    user("fetch")
    assert user.outputs == {"out/real": b"kept\n", "out/inner": b"kept\n"}
    assert not any(path.is_symlink() for path in (user.latest / "outputs").rglob("*"))
