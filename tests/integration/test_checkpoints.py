"""Jobs that are stopped, and start again."""

import json
import os
import re
import signal
from pathlib import Path

import pytest

from tests.integration.user import on, until

EPOCHS = 12
HOG = """
import os, sys
print("attempt", os.environ["PACKJOB_ATTEMPT"])
held = b"x" * (eval(sys.argv[1]) << 20)
"""


@pytest.fixture
def epochs(cloner):
    pausing = Path(__file__).with_name("pausing.py")
    return cloner("examples/epochs").write({pausing.name: pausing.read_text()})


def pausing_after(*epochs):
    """Return the words of a training that waits for SIGTERM after each of those epochs."""
    return [f"--env=PAUSE_AFTER={','.join(map(str, epochs))}", "pausing.py", f"--epochs={EPOCHS}"]


def paused(user, epoch, attempt=1):
    """Wait until that attempt runs and has paused. Return its job's id."""
    user.awaits(f"epoch {epoch}:")
    until(lambda: (unit := user.unit())["state"] == "running" and unit["attempts"] == attempt)
    return user.unit()["job_id"]


def check_undisturbed(user, attempts):
    logs = user("logs", "-f").stdout
    user("fetch")
    outputs = user.outputs
    assert (user.unit()["state"], user.unit()["attempts"]) == ("done", attempts)
    assert user("run", "train.py", f"--epochs={EPOCHS}", "--pause=0").stdout == logs
    assert outputs["metrics.json"] == user.outputs["metrics.json"]
    assert json.loads(outputs["metrics.json"])["epochs"] == EPOCHS


@on("htcondor", others=["htcondor-isolate", "htcondor-apptainer"])
def test_two_evictions_change_nothing(pool, epochs, submit):
    epochs(*submit, *pausing_after(3, 6))
    for attempt, epoch in ((1, 3), (2, 6)):
        pool.ask("condor_vacate_job", paused(epochs, epoch, attempt))
    check_undisturbed(epochs, 3)


@on("slurm", others=["slurm-apptainer"])
def test_a_requeue_changes_nothing(cluster, epochs, submit):
    epochs(*submit, *pausing_after(3))
    cluster.ask("scontrol", "requeue", paused(epochs, 3))
    check_undisturbed(epochs, 2)


@pytest.mark.exhaustive
@on("kubernetes")
def test_an_evicted_pod_changes_nothing(kubernetes, epochs, submit):
    epochs(*submit, *pausing_after(3))
    paused(epochs, 3)
    kubernetes.evict(epochs)
    check_undisturbed(epochs, 2)


@pytest.mark.exhaustive
@on("local", others=["kubernetes", "slurm", "htcondor", "lsf"])
def test_a_job_near_its_time_limit_starts_again(epochs, submit):
    epochs(*submit, "--time=30s", *pausing_after(3))
    check_undisturbed(epochs, 2)


@pytest.mark.exhaustive
@on("local")
def test_a_job_that_saves_nothing_in_its_time_is_not_started_for_ever(plain, submit):
    user = plain("checkpoint: ckpt")
    user(*submit, "--time=2s", "--wait", "sleep", "300", code=1)
    assert user.unit()["attempts"] == 1
    assert "no new checkpoint" in user.why()[1]


@on("local", others=["kubernetes", "slurm", "lsf"])
def test_a_cancelled_job_stays_cancelled_and_a_retry_goes_on(epochs, submit):
    epochs(*submit, *pausing_after(3))
    paused(epochs, 3)
    epochs("cancel", "--unit", "epochs")
    epochs.reaches("cancelled")
    before = epochs("logs").stdout
    after = epochs("retry", "--wait").stdout
    assert re.findall(r"epoch (\d+)", before + after) == [str(n + 1) for n in range(EPOCHS)]
    assert epochs.unit()["attempts"] == 2


@pytest.mark.exhaustive
def test_a_held_job_is_retried_from_the_checkpoint_of_its_last_eviction(pool, epochs):
    epochs("submit", "--site", "mini-htcondor", *pausing_after(3))
    pool.ask("condor_qedit", job := paused(epochs, 3), "Requirements", "false")  # no second start
    pool.ask("condor_vacate_job", job)
    epochs.reaches("queued")
    pool.ask("condor_hold", job)
    epochs.reaches("held")
    assert epochs("retry", "--wait").stdout.startswith("epoch 4:")


@pytest.mark.exhaustive
@on("slurm", "lsf", "kubernetes")
def test_every_rank_has_time_to_save(plain, submit):
    script = (
        "mkdir -p ckpt; [ -e ckpt/$RANK ] && exec cat ckpt/$RANK; "
        "trap 'sleep $((RANK * 3)); echo saved $RANK >ckpt/$RANK; exit 1' TERM; sleep 300 & wait"
    )
    words = ["--nodes=2", "--time=12s", "--wait", "sh", "-c", script]
    told = plain("checkpoint: ckpt")(*submit, *words).stdout
    assert sorted(told.splitlines()) == ["saved 0", "saved 1"]


@pytest.mark.exhaustive
def test_htcondor_doubles_the_memory_after_a_kill(pool, plain):
    user = plain("retries: 2").write({"hog.py": HOG})
    user("submit", "--site=mini-htcondor", "--memory=256M", "--wait", "hog.py", "400")
    assert user("logs").stdout == "attempt 1\nattempt 2\n"
    assert (user.unit()["memory_mib"], user.unit()["attempts"]) == (512, 2)


@pytest.mark.exhaustive
def test_slurm_doubles_the_memory_after_a_kill(cluster, plain):
    """Not every engine lets Slurm limit a job, so the whole node has a limit too."""
    options = {"sbatch": {"options": "--comment=exempt"}}
    site = cluster.variant("with-memory", slurm={"omit": [], "stages": options})
    user, node = plain("retries: 1\nslurm: {constraint: t4}").write({"hog.py": HOG}), "node1"
    need = "2000 if os.environ['SLURM_MEM_PER_NODE'] == '256' else 0"
    cluster.machines[node].update(mem_limit="700m", memswap_limit="700m")
    try:
        user("submit", f"--site={site}", "--memory=256M", "--wait", "hog.py", need)
    finally:
        cluster.machines[node].update(mem_limit="64g", memswap_limit="64g")
    assert json.loads((user.latest / "attempt-1/exit.json").read_text())["cause"] == "memory"
    assert (user.unit()["memory_mib"], user.unit()["attempts"]) == (512, 2)


SHAPED = """
[ -e ckpt ] && exec find ckpt -mindepth 1 -printf '%p %y %l\\n'
mkdir -p ckpt/step ckpt/empty; touch ckpt/step/w
ln -s step ckpt/latest; ln -s "$PWD/ckpt/step/w" ckpt/best; ln -s /etc/hosts ckpt/outside
exit 1
"""


@on("local", others=["kubernetes", "htcondor", "lsf"])
def test_a_checkpoint_keeps_its_links_and_empty_folders(plain, submit):
    user = plain("checkpoint: ckpt\nretries: 1").write({"job.sh": SHAPED})
    for flags in ([], ["--from=latest"]):
        assert sorted(user(*submit, *flags, "--wait", "sh", "job.sh").stdout.splitlines()) == [
            *("ckpt/best l step/w", "ckpt/empty d ", "ckpt/latest l step"),
            *("ckpt/outside l /etc/hosts", "ckpt/step d ", "ckpt/step/w f "),
        ]


def test_an_output_that_a_later_attempt_writes_again_is_kept(plain):
    user = plain("checkpoint: ckpt\nretries: 1")
    user("run", "sh", "-c", "n=$PACKJOB_ATTEMPT; echo $n >log; touch only-$n; [ $n = 2 ]")
    assert user.outputs == {"log": b"2\n", "only-1": b"", "only-2": b""}
    assert (user.latest / "attempt-1/outputs/log").read_text() == "1\n"


@pytest.mark.exhaustive
def test_a_killed_jobs_checkpoint_is_taken_up_without_following_its_links(plain, tmp_path):
    (tmp_path / "private").write_text("of this machine")
    script = (
        "[ -e ckpt ] && { cat ckpt/*; exit 0; }; mkdir ckpt; echo saved >ckpt/w; "
        f"ln -s {tmp_path}/private ckpt/out; echo ready; sleep 300"
    )
    user = plain("checkpoint: ckpt")
    user("submit", "--scheduler=local", "sh", "-c", script)
    user.awaits("ready")
    os.kill(int(user.unit()["job_id"]), signal.SIGKILL)
    user.reaches("lost")
    assert user("retry", "--wait").stdout == "saved\n"
