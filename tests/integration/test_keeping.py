"""What a job wrote reaches the user, and a job that did not finish is not done."""

import os
import shutil
import signal
import subprocess

import pytest

from tests.integration.user import on, until

LOCAL = ["submit", "--scheduler=local"]
WRITE = (
    "mkdir -p ../results ~/trials ~/.cache sub; "
    "for f in ../results/a ~/trials/b ~/.cache/c sub/m.pt other $TMPDIR/t; do echo x >$f; done"
)
KEPT = {"_parent/results/a", "_home/trials/b", "sub/m.pt"}
GATED = "echo ready; until [ -e /gate/go ]; do sleep 0.1; done; echo whole >model"


@on(
    "local",
    "htcondor",
    others=["slurm", "kubernetes", "lsf", "local-docker", "htcondor-isolate", "htcondor-apptainer"],
)
def test_files_beside_the_working_folder_and_at_home_come_back(plain, submit):
    user = plain("outputs: '*.pt'")
    user(*submit, "--wait", "sh", "-c", WRITE)
    assert user.outputs.keys() == KEPT


def test_a_killed_jobs_files_are_chosen_as_those_of_one_that_ended(plain):
    user = plain("outputs: ['*.pt', missing]").write({"old.pt": ""})
    locked = "touch -d @1 sub/m.pt; chmod 0 sub/m.pt sub"
    user(*LOCAL, "sh", "-c", f"{WRITE}; {locked}; echo ready; sleep 300")
    user.awaits("ready")
    os.kill(int(user.unit()["job_id"]), signal.SIGKILL)
    user.reaches("lost")
    user.unprivileged()("fetch")
    assert user.outputs.keys() == KEPT | {"other"}


def test_root_in_docker_cannot_write_where_it_would_be_lost(plain, engine):
    script = "touch /tmp/a && ! touch /results"
    assert "Read-only" in plain()("run", "--runtime=docker", "sh", "-c", script).stderr


def test_a_container_does_not_outlive_a_worker_that_is_killed(plain, engine):
    user = plain()
    user(*LOCAL, "--runtime=docker", "sh", "-c", "echo ready; sleep 300")
    user.awaits("ready")
    volume = {"volume": str((user.latest / "scratch").resolve())}
    assert engine.containers.list(filters=volume, sparse=True)
    os.kill(int(user.unit()["job_id"]), signal.SIGKILL)
    until(lambda: not engine.containers.list(filters=volume, sparse=True))


def test_a_job_that_fills_its_disk_still_has_its_outputs_and_its_record(plain, tmp_path):
    job = "mkdir -p a/b; echo whole >a/b/model; cat /dev/zero >big; true"
    script = (
        'mount -t tmpfs -o size=4m none "$0"; cp -a . "$0"; cd "$0"; "$@"; cat */latest/*/a/b/*'
    )
    user = plain().under("unshare", "-rm", "sh", "-ec", script, str(tmp_path))
    assert user("run", "sh", "-c", job).stdout == "whole\n"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGHUP], ids=lambda each: each.name)
def test_a_job_that_is_interrupted_and_exits_with_0_is_not_done(plain, number):
    user, handle = plain(), f"signal.signal({int(number)}, lambda *_: sys.exit(0))"
    job = f"import signal, sys, time; {handle}; print('ready'); time.sleep(300)"
    process = user.start("run", "python", "-c", job)
    assert process.stdout.readline() == "ready\n"
    process.send_signal(number)
    assert process.wait() == 1
    assert (user.unit()["state"], user.why()[0]) == ("failed", "stopped")


def test_a_job_that_sees_no_gpu_fails_before_its_command(cluster, plain):
    """The stand-in for nvidia-smi knows no machine of this name."""
    stage = "{isolate: {options: --unshare-uts --hostname other}}"
    user = plain(f"slurm: {{stages: {stage}}}")
    told = user("submit", "--site=mini-slurm", "--gpus=1", "--wait", "echo", "started", code=1)
    assert (told.stdout, user.why()[0]) == ("", "gpu")
    assert "asked for 1 GPU and can see none" in told.stderr


@on("slurm", others=["htcondor", "kubernetes", "lsf"])
def test_a_stored_input_that_was_changed_is_sent_again(request, plain, submit):
    user = plain("inputs: data").write({"data": f"intact for {submit}"})
    user(*submit, "--wait", "true")
    name = (user.latest / "submitted/input-1.tar").resolve().name
    damage = [
        "sh",
        "-c",
        f'find "$@" -name {name} -path "*/blobs/*" | xargs sed -i s/intact/broken/',
        "sh",
    ]
    if "mini-lsf" in submit:
        subprocess.run([*damage, (user.latest / "submitted/blobs").resolve()], check=True)
    else:
        fixture = {"mini-slurm": "cluster", "mini-htcondor": "pool"}.get(submit[2], "kubernetes")
        place = "/var/lib/claim" if fixture == "kubernetes" else "/home"
        request.getfixturevalue(fixture).ask(*damage, place, user="root")
    told = user(*submit, "--wait", "cat", "data")
    assert told.stdout.startswith("intact")
    assert "Sending 1 file " in told.stderr


def test_an_input_comes_only_from_a_run_that_is_done_unless_asked(plain):
    user = plain()
    first = user(*LOCAL, "sh", "-c", "echo half >model; echo ready; sleep 300").stdout.strip()
    user.awaits("ready")
    user("cancel")
    user.reaches("cancelled")
    keys = (user.folder / "packjob.yaml").read_text()
    user.write({"packjob.yaml": f"{keys}\ninputs: ['run:{first}/model']"})
    assert "is not done (cancelled)" in user("run", "cat", "model", code=2).stderr
    assert user("run", "--unfinished-inputs", "cat", "model").stdout == "half\n"
    user.write({"model": "the project's"})
    assert "the project has model" in user("run", "--unfinished-inputs", "true", code=2).stderr


def test_two_units_outputs_of_one_name_are_refused_as_inputs(plain):
    user = plain()
    user("run", "--sweep=n=1,2", "sh", "-c", "echo {{n}} >model")
    keys = (user.folder / "packjob.yaml").read_text()
    user.write(
        {"packjob.yaml": f"{keys}\ninputs: ['run:latest/n=1/model', 'run:latest/n=2/model']"}
    )
    assert "would both be at model" in user("run", "true", code=2).stderr


def test_a_checkpoint_that_is_given_as_an_input_has_its_times(plain):
    user = plain("checkpoint: ckpt\ninputs: ckpt").write({"ckpt/a": "", "ckpt/b": ""})
    os.utime(user.folder / "ckpt/a", (1_700_000_000,) * 2)
    assert user("run", "ls", "-t", "ckpt").stdout == "b\na\n"


def test_a_retry_without_a_checkpoint_says_so(plain):
    user = plain("checkpoint: ckpt\nretries: 1")
    assert "no checkpoint is left at ckpt" in user("run", "false", code=1).stderr
    assert "No checkpoint is left at ckpt" in user("retry", "--wait", code=1).stderr


@pytest.fixture
def gated(plain, shared, request):
    """A user whose job waits, and what lets it end."""
    (gate := shared / request.node.name).mkdir()
    yield plain(f"mounts: ['{gate}:/gate:ro']"), (gate / "go").touch
    (gate / "go").touch()


@on("local", others=["lsf", "slurm"])
def test_a_copy_of_the_project_follows_and_fetches_the_running_job(gated, submit, tmp_path):
    user, release = gated
    user(*submit, "sh", "-c", GATED)
    user.awaits("ready")
    subprocess.run(["cp", "-r", user.folder, tmp_path / "copy"], check=True)
    copy = user.at(tmp_path / "copy")
    assert copy.unit()["state"] == "running"
    assert "Nothing to retry" in copy("retry").stderr
    release()
    copy.reaches("done")
    copy("fetch")
    user.reaches("done")
    shutil.rmtree(user.folder)
    assert (copy.unit()["state"], copy.outputs) == ("done", {"model": b"whole\n"})


def test_a_copy_made_while_the_job_ran_gets_its_final_logs_and_checkpoint(gated, tmp_path):
    user, release = gated
    user.write({"packjob.yaml": (user.folder / "packjob.yaml").read_text() + "\ncheckpoint: [c]"})
    user(*LOCAL, "sh", "-c", f"echo early >c; {GATED}; echo late >c; echo finished")
    user.awaits("ready")
    subprocess.run(["cp", "-r", user.folder, tmp_path / "copy"], check=True)
    copy = user.at(tmp_path / "copy")
    release()
    user.reaches("done")
    assert copy("run", "--from", user.latest.resolve().name, "cat", "c").stdout == "late\n"
    assert "Keeping your own" not in copy("fetch", name := user.latest.resolve().name).stderr
    shutil.rmtree(user.folder)
    assert copy("logs", name).stdout == "ready\nfinished\n"
    assert (copy.folder / "packjob-runs" / name / "outputs/model").read_text() == "whole\n"


@on("slurm", others=["local", "lsf"])
def test_git_clean_leaves_a_run_whole_and_out_of_gits_sight(gated, submit):
    user, release = gated
    git = ["git", "-C", user.folder]
    subprocess.run([*git, "init", "-q"], check=True)
    subprocess.run([*git, "add", "."], check=True)
    user(*submit, "sh", "-c", GATED)
    user.awaits("ready")
    subprocess.run([*git, "clean", "-qfdx"], check=True)
    release()
    user.reaches("done")
    user("fetch")
    assert user.outputs == {"model": b"whole\n"}
    assert b"packjob-runs" not in subprocess.check_output([*git, "status", "--short"])


def test_a_sweep_goes_on_in_a_project_that_was_renamed(gated):
    user, release = gated
    user(*LOCAL, "--sweep=n=1,2", "--at-once=1", "--env=N={{n}}", "sh", "-c", GATED)
    user.awaits("ready")
    moved = user.at(user.folder.rename(user.folder.with_suffix(".moved")))
    release()
    until(lambda: moved.states() == ["done", "done"])
    assert len(list(moved.latest.glob("units/*/outputs/model"))) == 2
    assert not user.folder.exists()


def test_a_job_whose_project_moved_to_another_file_system_is_not_run_twice(gated, tmp_path):
    user, release = gated
    user.write({"packjob.yaml": (user.folder / "packjob.yaml").read_text() + "\ncheckpoint: ckpt"})
    user(*LOCAL, "sh", "-c", f"echo step >>ckpt; {GATED}")
    user.awaits("ready")
    subprocess.run(["cp", "-a", user.folder, tmp_path / "moved"], check=True)
    shutil.rmtree(user.folder)
    moved = user.at(tmp_path / "moved")
    assert (moved.unit()["state"], "was deleted" in moved.unit()["detail"]) == ("running", True)
    assert "Nothing to retry" in moved("retry").stderr
    moved("cancel")
    moved.reaches("cancelled")
    release()
    moved("retry", "--wait")
    assert moved.outputs == {"ckpt": b"step\nstep\n", "model": b"whole\n"}


def test_a_dry_run_changes_nothing_on_the_site(cluster, plain):
    def state():
        return cluster.ask("sh", "-c", "find ~/.packjob -printf '%p %s %C@\\n'")

    user, submit = plain("checkpoint: ckpt"), ["submit", "--site=mini-slurm"]
    run = user(*submit, "sh", "-c", "echo 1 | tee model >ckpt").stdout.strip()
    until(lambda: not cluster.ask("squeue", "--noheader"))
    before, keys = state(), (user.folder / "packjob.yaml").read_text()
    user(*submit, "--dry-run", "--skip-done", "sh", "-c", "echo 1 | tee model >ckpt")
    user("rerun", "--dry-run")
    user.write({"packjob.yaml": f"{keys}\ninputs: ['run:{run}/model']"})
    assert "#SBATCH" in user(*submit, "--dry-run", "--from", run, "true").stdout
    assert state() == before
