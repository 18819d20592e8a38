"""What an HTCondor job has written survives each way in which the pool can stop it."""

from contextlib import contextmanager

import pytest

from tests.integration.minis import has_uploaded
from tests.integration.user import on, until

# Saves once as it starts and once on SIGTERM, each time as a folder that is newer than the last.
JOB = """
import os, signal, sys, time
from pathlib import Path

def save(step, age):
    (folder := Path(f"ckpt/step-{step}")).mkdir(parents=True)
    (folder / "state").write_text(str(step))
    (folder / "state").chmod(0o640)
    for path in (folder / "state", folder):
        os.utime(path, (1_700_000_000 - age,) * 2)

if saved := list(Path("ckpt").glob("*")):
    state = max(saved, key=os.path.getmtime) / "state"
    status = state.stat()
    print("resumed", state.read_text(), int(status.st_mtime), oct(status.st_mode & 0o777))
    sys.exit()

def stop(*_):
    save(10, 0)
    sys.exit()

signal.signal(signal.SIGTERM, stop)
save(9, 60)
Path("log").write_text("so far")
print("ready")
if "hog" in sys.argv:
    held = b"x" * (600 << 20)
time.sleep(0 if "quick" in sys.argv else 300)
sys.exit(1)
"""
AT_START, ON_SIGTERM = "resumed 9 1699999940 0o640\n", "resumed 10 1700000000 0o640\n"
EVERY_UNIVERSE = on("htcondor", others=["htcondor-isolate", "htcondor-apptainer"])


@pytest.fixture
def user(plain):
    return plain("checkpoint: ckpt").write({"main.py": JOB})


def started(user, *words):
    user(*words)
    user.awaits("ready")
    return user.reaches("running")["job_id"]


@contextmanager
def configured(pool, line):
    def set_to(text):
        script = 'echo "$0" >/etc/condor/config.d/99-test && condor_reconfig'
        pool.ask("sh", "-c", script, text, user="root")

    set_to(line)
    try:
        yield
    finally:
        set_to("")


@EVERY_UNIVERSE
def test_a_cancelled_job_keeps_its_checkpoint_and_its_outputs(user, submit):
    started(user, *submit)
    user("cancel")
    user.reaches("cancelled")
    user("fetch")
    assert user.outputs == {
        "ckpt/step-9/state": b"9",
        "ckpt/step-10/state": b"10",
        "log": b"so far",
    }
    assert (user.latest / "outputs/ckpt/step-9").stat().st_mtime == 1_699_999_940
    assert user("retry", "--wait").stdout == ON_SIGTERM


@EVERY_UNIVERSE
def test_a_held_job_is_retried_from_what_it_saved_as_it_stopped(pool, user, submit):
    pool.ask("condor_hold", started(user, *submit))
    user.reaches("held")
    assert user("retry", "--wait").stdout == ON_SIGTERM


@pytest.mark.exhaustive
@on("htcondor")
def test_a_held_job_that_was_fetched_and_released_ends_with_its_last_files(pool, user, submit):
    pool.ask("condor_hold", job := started(user, *submit))
    user.reaches("held")
    until(lambda: user("fetch") and "ckpt/step-10/state" in user.outputs)
    pool.ask("condor_release", job)
    assert user.reaches("done")["attempts"] == 2
    user("fetch")
    assert user("logs").stdout.endswith(ON_SIGTERM)
    assert user.unit()["state"] == "done"
    assert user.outputs["log"] == b"so far"


@on("htcondor")
def test_a_checkpoint_survives_a_memory_kill(user, submit):
    user(*submit, "--memory=256M", "--wait", "main.py", "hog", code=1)
    assert user.why()[0] == "memory"
    assert user("retry", "--memory=1G", "--wait").stdout == AT_START


@pytest.mark.exhaustive
@pytest.mark.parametrize("verb", ["REMOVE", "HOLD"])
def test_a_checkpoint_survives_the_pools_own_time_limit(pool, user, verb):
    with configured(pool, f"SYSTEM_PERIODIC_{verb} = time() - JobCurrentStartExecutingDate > 15"):
        user("submit", "--site=mini-htcondor", "--wait", code=1)
    assert user.why()[0] in ("policy", "time")
    assert user("retry", "--wait").stdout == ON_SIGTERM


@on("htcondor-isolate")
def test_a_dead_node_costs_only_the_work_since_the_last_upload(pool, user, submit):
    started(user, *submit)
    until(lambda: has_uploaded(pool, user))
    pool.ask("pkill", "-KILL", "-x", "condor_starter|bwrap", user="root")
    user.reaches("done", 300)
    assert user("logs").stdout.endswith(AT_START)


@on("htcondor", others=["local", "slurm", "kubernetes", "lsf"])
def test_a_checkpoint_has_its_times_and_modes_wherever_it_is_taken_up(user, submit):
    user(*submit, "--wait", "main.py", "quick", code=1)
    first, state = user.latest.resolve().name, user.latest / "outputs/ckpt/step-9/state"
    assert (state.stat().st_mtime, state.stat().st_mode & 0o777) == (1_699_999_940, 0o640)
    assert user("run", "--from", first).stdout == AT_START
    assert user("retry", first, "--wait").stdout == AT_START


@pytest.mark.exhaustive
@on("htcondor")
def test_what_an_evicted_job_wrote_is_kept_when_it_starts_over(pool, plain, submit):
    script = "echo $PACKJOB_ATTEMPT >n; echo ready; [ $PACKJOB_ATTEMPT = 2 ] || exec sleep 300"
    user = plain()
    pool.ask("condor_vacate_job", started(user, *submit, "sh", "-c", script))
    user.reaches("done")
    user("fetch")
    assert user.outputs == {"n": b"2\n"}
    assert (user.latest / "attempt-1/outputs/n").read_text() == "1\n"


@pytest.mark.exhaustive
@on("htcondor")
def test_without_chirp_the_job_says_so_and_an_eviction_still_saves(pool, user, submit):
    with configured(pool, "ENABLE_CHIRP = false"):
        pool.ask("condor_vacate_job", started(user, *submit))
        user.reaches("done")
    told = user("logs")
    assert told.stdout.endswith(ON_SIGTERM)
    assert "ask the admin to allow Chirp" in told.stderr
