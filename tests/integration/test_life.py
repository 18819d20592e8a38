"""A run after `submit`: watching it, fetching from it, retrying it and building on it."""

import json
import subprocess
from pathlib import Path

import pytest

from tests.integration.barrier import WAIT
from tests.integration.kube import STORAGE
from tests.integration.terminal import Terminal
from tests.integration.user import on, until

SECRET = "hf_never 'to' be\nseen$(x)"


def site_of(request, submit):
    return request.getfixturevalue("pool" if "mini-htcondor" in submit else "cluster")


@on("htcondor", others=["local", "slurm", "kubernetes", "lsf"])
def test_status_is_live_and_then_shows_the_peak_against_the_request(plain, submit, barrier):
    user = plain(barrier.keys)
    hog = f"import os; held = b'x' * (200 << 20); print('ready'); os.system('{WAIT}')"
    run = user(*submit, "--memory=1G", "python", "-c", hog).stdout.strip()
    user.awaits("ready")
    until(lambda: (unit := user.unit())["state"] == "running" and unit["host"])
    with user.start("status", "--watch") as watching:
        shown = (line.split() for line in watching.stdout if run in line)
        rows = [next(shown)]
        barrier.open()
        rows += shown
    assert watching.returncode == 0
    assert [row[2] for row in rows][-2:] == ["running", "done"]
    unit = user.unit()
    assert unit["memory_mib"] == 1024
    assert unit["host"] in [row[6] for row in rows if row[2] == "running"]
    assert 200 <= unit["peak_memory_mib"] < 300
    user("fetch")
    record = json.loads((user.latest / "exit.json").read_text())
    assert unit["seconds"] == pytest.approx(record["ended"] - record["started"], abs=1)
    assert " ".join(rows[-1][-5:]) == f"{unit['peak_memory_mib']} MiB of 1.0 GiB"


@pytest.mark.exhaustive
def test_a_list_of_runs_shows_the_others_beside_one_that_is_damaged(plain):
    user = plain()
    user("run", "true")
    user("run", "false", code=1)
    user("run", "true")
    (user.latest / "run.json").write_text("{")
    states = [row.split()[2] for row in user("status", "--all").stdout.splitlines()[1:4]]
    assert sorted(states) == ["?", "done", "failed"]
    assert len(json.loads(user("status", "--all", "--json").stdout)["runs"]) == 3


@on("slurm", others=["local", "kubernetes", "htcondor", "htcondor-isolate", "lsf"])
def test_fetch_takes_from_a_running_job_and_keeps_what_the_user_changed(plain, submit, barrier):
    write = "for f in mine.txt grows.txt 'a dir/big one.bin'; do echo $1 >>\"$f\"; done"
    script = f"w() {{ {write}; }}; mkdir 'a dir'; w 1; echo ready; {WAIT}; w 2"
    user = plain(barrier.keys).write({"code.txt": ""})
    user(*submit, "sh", "-c", script)
    user.awaits("ready")
    user("fetch", "--only", "*.txt")
    assert user.outputs == {"mine.txt": b"1\n", "grows.txt": b"1\n"}
    (user.latest / "outputs/mine.txt").write_text("notes")
    barrier.open()
    user("logs", "-f")
    assert "Keeping your own" in user("fetch").stderr
    assert user.outputs == {
        "mine.txt": b"notes",
        "grows.txt": b"1\n2\n",
        "a dir/big one.bin": b"1\n2\n",
    }
    (user.latest / "outputs/mine.txt").unlink()
    assert "Fetching 1 file " in user("fetch").stderr
    assert user.outputs["mine.txt"] == b"1\n2\n"


@on(others=["local", "slurm"])
def test_an_early_fetch_costs_no_file_and_leaves_no_stale_output(plain, submit, barrier):
    user = plain(barrier.keys)
    user(*submit, "sh", "-c", f"echo 1 | tee same >draft; echo ready; {WAIT}; mv draft final")
    user.awaits("ready")
    user("fetch")
    (user.latest / "outputs/same").write_text("notes")
    barrier.open()
    user("logs", "-f")
    user("fetch")
    assert user.outputs == {"same": b"notes", "final": b"1\n"}
    assert (user.latest / "so-far/outputs/draft").exists()
    (user.latest / "outputs/same").unlink()
    user("fetch")
    assert user.outputs["same"] == b"1\n"


@on("slurm", others=["kubernetes"])
def test_large_outputs_stay_on_the_site_until_they_are_asked_for(plain, submit):
    user = plain().setting(PACKJOB_FETCH_LIMIT="1M")
    told = user(*submit, "--wait", "sh", "-c", "echo log; head -c 2M /dev/zero >big").stderr
    assert "2 MiB, so they stay on the site" in told
    assert (user.outputs, (user.latest / "stdout").read_text()) == ({}, "log\n")
    assert "Its outputs include: big" in user("fetch", "--only", "*.pt", code=2).stderr
    user("fetch")
    assert user.outputs == {"big": bytes(2 << 20)}


@on("local", others=["slurm", "htcondor", "kubernetes", "lsf"])
def test_retry_runs_the_same_code_from_its_checkpoint_and_keeps_the_logs(plain, submit):
    script = "mkdir -p ckpt; echo $PACKJOB_ATTEMPT | tee -a ckpt/n; [ $PACKJOB_ATTEMPT = 2 ]"
    user = plain("checkpoint: ckpt\noutputs: other").write({"job.sh": script})
    user(*submit, "--wait", "sh", "job.sh", code=1)
    user.write({"job.sh": "exit 9"})
    assert user("retry", "--memory=3G", "--wait").stdout == "2\n"
    assert user.outputs == {"ckpt/n": b"1\n2\n"}
    assert (user.latest / "attempt-1/stdout").read_text() == "1\n"
    assert (user.unit()["attempts"], user.unit()["memory_mib"]) == (2, 3072)
    assert "Nothing to retry" in user("retry").stderr


@on(
    "local",
    "lsf",
    others=[
        "kubernetes",
        "htcondor",
        "slurm",
        "htcondor-isolate",
        "htcondor-apptainer",
        "local-docker",
    ],
)
def test_the_scheduler_retries_as_often_as_it_is_told(plain, submit):
    user = plain("retries: 1")
    script = "echo $PACKJOB_ATTEMPT | tee -a made; exit 85"
    assert user(*submit, "--wait", "sh", "-c", script, code=1).stdout == "1\n2\n"
    assert [user.unit()[key] for key in ("state", "exit_code", "attempts")] == ["failed", 85, 2]
    assert user.outputs == {"made": b"2\n"}
    assert (user.latest / "attempt-1/outputs/made").read_text() == "1\n"


@on("local", others=["slurm", "kubernetes", "htcondor", "lsf"])
def test_a_run_goes_on_from_anothers_checkpoint_and_takes_its_outputs(plain, submit):
    user = plain("checkpoint: ckpt").write({"ckpt/stale": "of the laptop"})
    first = user(*submit, "sh", "-c", "mkdir ckpt; echo 1 >ckpt/n; echo model >m.pt").stdout.strip()
    user("logs", "-f")
    keys = (user.folder / "packjob.yaml").read_text()
    user.write(
        {"packjob.yaml": f"{keys}\ninputs: ['run:{first}/m.pt']", "new.sh": "cat ckpt/* m.pt"}
    )
    assert user(*submit, "--from", first, "--wait", "sh", "new.sh").stdout == "1\nmodel\n"
    is_fetched = (user.folder / "packjob-runs" / first / "outputs").exists()
    assert is_fetched == ("local" in submit or "mini-lsf" in submit)
    assert user("run", "--from", first, "sh", "new.sh").stdout == "1\nmodel\n"
    (user.folder / "packjob-runs" / first / "outputs/m.pt").write_text("edited")
    assert "outputs/m.pt has changed since" in user("run", "true", code=2).stderr
    user.write({"packjob.yaml": f"{keys}\ninputs: ['run:{first}/other.pt']"})
    assert "has no output other.pt" in user(*submit, "true", code=2).stderr


def test_a_sites_cache_outlasts_a_job(cluster, plain):
    site = cluster.variant("caching", cache="/home/researcher/my cache")
    script = 'mkdir -p "$HF_HOME"; echo "$TORCH_HOME" >>"$HF_HOME/seen"; cat "$HF_HOME/seen"'
    told = [plain()("submit", "--site", site, "--wait", "sh", "-c", script).stdout for _ in (1, 2)]
    assert told == ["/home/researcher/my cache/torch\n" * count for count in (1, 2)]


@on(others=["htcondor", "htcondor-isolate"])
def test_htcondor_downloads_an_input_that_is_a_url(pool, plain, submit):
    pool.ask("sh", "-c", "echo far away >/tmp/far.txt")
    user = plain("inputs: file:///tmp/far.txt")
    assert user(*submit, "--wait", "cat", "far.txt").stdout == "far away\n"
    assert user.outputs == {}
    assert "only HTCondor downloads" in user("run", "true", code=2).stderr


@on(
    "slurm",
    "htcondor",
    others=["local", "lsf", "kubernetes", "local-docker", "htcondor-isolate", "slurm-apptainer"],
)
def test_a_secret_reaches_the_job_and_nothing_else(request, plain, submit):
    user = plain("secrets: HF_TOKEN")
    assert "HF_TOKEN is not set" in user.setting(HF_TOKEN="")(*submit, "true", code=2).stderr
    job = "import os, time; print(os.environ['HF_TOKEN'].encode().hex()); time.sleep(300)"
    told = user.setting(HF_TOKEN=SECRET)(*submit, "python", "-c", job)
    user.awaits(SECRET.encode().hex())

    def holders():
        """Each file of the run that has it, with its mode."""
        # BusyBox's `grep -r` would wait for the job's named pipes.
        search = 'find "$@" -type f -exec grep -ls hf_never {} + 2>&- | xargs -r stat -c "%a %n"'
        spool = [request.getfixturevalue("lsf").spool] if "mini-lsf" in submit else []
        found = subprocess.check_output(["sh", "-c", search, "sh", user.folder, *spool], text=True)
        if "mini-kubernetes" in submit:
            kube = request.getfixturevalue("kubernetes")
            found += kube.ask("sh", "-c", f"set -- {STORAGE} /var/log; {search}", user="root")
            objects = kube.objects(user)
            assert "hf_never" not in str(objects)
            return found.splitlines() + [o["kind"] for o in objects if o["kind"] == "Secret"]
        if "local" not in submit and not spool:
            places = "~/.packjob/runs /var/lib/slurm /var/spool/condor /var/log"
            there = f"set -- {places.replace('~', '/home/researcher')}; {search}"
            found += site_of(request, submit).ask("sh", "-c", there, user="root")
        return [(line[:3], Path(line).name) for line in found.splitlines()]

    assert holders() == ["Secret" if "mini-kubernetes" in submit else ("600", "secrets.json")]
    arguments = subprocess.check_output("cat /proc/[0-9]*/cmdline 2>&-; :", shell=True)
    assert b"hf_never" not in arguments + told.stderr.encode()
    user("cancel")
    user.reaches("cancelled")
    assert holders() == []


@on(
    "local",
    others=[
        "slurm",
        "kubernetes",
        "htcondor",
        "local-docker",
        "htcondor-isolate",
        "slurm-apptainer",
    ],
)
def test_a_shell_has_a_terminal_in_the_jobs_world(plain, submit):
    user = plain("outputs: other").write({"code.txt": "the snapshot\n"})
    place = [word for word in submit[1:] if word not in ("--scheduler", "local")]
    terminal = Terminal(user, "shell", *place)
    shell, converse = terminal.process, terminal.converse
    converse(b"", b"(packjob) ")
    converse(b"echo $(cat code.txt; stty size; which python)\r", b"snapshot 30 100 /opt/env/bin/")
    terminal.check_resizing()
    converse(b"sh -c 'echo $((6 * 7)); exec sleep 300'\r", b"42")
    converse(b"\x03", b"(packjob) ")
    converse(b"touch made; exit 3\r", b"Its outputs are in")
    assert shell.wait(60) == 3
    assert user.outputs == {"made": b""}
    assert user("logs").stdout == ""
    assert "was a shell" in user("retry", code=2).stderr
