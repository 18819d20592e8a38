"""Runs of many units, on each scheduler."""

import json
import shutil
import signal

import pytest

from tests.integration.barrier import WAIT
from tests.integration.user import on, until

REPORT = """
import json, os, sys, time
print("value", sys.argv[1], "of", os.environ["PACKJOB_UNIT"])
seen = {"argv": sys.argv[1:], "note": os.environ.get("NOTE"), "cpus": os.environ["OMP_NUM_THREADS"]}
json.dump(seen, open("seen.json", "w"))
json.dump({"attempt": int(os.environ["PACKJOB_ATTEMPT"])}, open("metrics.json", "w"))
time.sleep(float(os.environ.get("PAUSE", 0)))
sys.exit(3 if sys.argv[1] == "2" and os.environ["PACKJOB_ATTEMPT"] == "1" else 0)
"""
ODD = "a 'b' \"c\" $(d) $$e,f\\"
GRID = """
command: python report.py {{x}} {{text}}
vars: {text: %s}
env: {NOTE: "{{x}}: {{text}}"}
resources: {cpus: "{{1 + (x >= 3) | int}}", memory: 512M}
outputs: [seen.json]
metrics: {value: 'value (\\S+)'}
sweep: {x: %s}
"""
OTHERS = [
    "local-docker",
    "htcondor-isolate",
    "htcondor-apptainer",
    "slurm-apptainer",
    "lsf-apptainer",
]


def grid(plain, values):
    return plain(GRID % (json.dumps(ODD), values)).write({"report.py": REPORT})


def most_at_once(user):
    records = [json.loads(path.read_text()) for path in user.latest.glob("units/*/exit.json")]
    return max(sum(o["started"] <= r["started"] < o["ended"] for o in records) for r in records)


@on("htcondor", "slurm", others=["lsf", "kubernetes", "local", *OTHERS])
def test_each_unit_gets_its_own_and_only_the_failed_one_is_retried(plain, submit):
    user = grid(plain, [1, 2, 3])
    assert "2 done, 1 failed" in user(*submit, "--wait", code=1).stderr
    for x, cpus in ((1, "1"), (2, "1"), (3, "2")):
        seen = json.loads((user.latest / f"units/x={x}/outputs/seen.json").read_text())
        assert seen == {"argv": [str(x), ODD], "note": f"{x}: {ODD}", "cpus": cpus}
    assert "Unit x=2 failed" in user("why").stdout

    user("retry", "--wait")
    assert [(row["unit"], row["state"], row["metrics"]) for row in user.rows()] == [
        (f"x={x}", "done", {"value": x, "attempt": attempt})
        for x, attempt in ((1, 1), (2, 2), (3, 1))
    ]
    assert user("logs", "--unit", "x=2").stdout == "value 2 of x=2\n"
    assert (user.latest / "units/x=2/attempt-1/outputs/seen.json").exists()


def test_a_wider_grid_runs_only_its_new_points_and_its_table_has_all(plain):
    user, submit = grid(plain, [1, 2]), ["submit", "--scheduler", "local", "--skip-done", "--wait"]
    user(*submit, code=1)
    user.write(
        {"packjob.yaml": (user.folder / "packjob.yaml").read_text().replace("1, 2", "0, 1, 2")}
    )
    user(*submit, code=1)
    assert list(user.units()) == ["x=0", "x=2"]
    table = [(row["unit"], row["state"], row["metrics"]["value"]) for row in user.rows("--sort=x")]
    assert table == [("x=0", "done", 0), ("x=1", "done", 1), ("x=2", "failed", 2)]

    assert "Nothing is left to submit" in user(*submit, "--sweep", "x=0,1").stderr
    user.write({"table.csv": "", ".packjobignore": "table.csv"})
    assert "Nothing is left to submit" in user(*submit, "--sweep", "x=0,1").stderr
    told = user.write({"report.py": REPORT + "\n"})(*submit, "--var", "x=1").stderr
    assert "the code has changed (report.py)" in told
    assert user.states() == ["done"]


@pytest.mark.exhaustive
@pytest.mark.parametrize("keys", ["", "repeat: 2", "sweep: {x: [1, 2]}", "checkpoint: [ckpt]"])
def test_a_unit_is_done_only_while_its_mount_stays_the_same(plain, tmp_path, keys):
    (tmp_path / "shard").touch()
    user = plain(f"command: cp -r /data ckpt\nmounts: ['{tmp_path}:/data:ro']\n{keys}")
    submit = ["submit", "--scheduler", "local", "--skip-done", "--wait"]
    user(*submit)
    assert "Nothing is left to submit" in user(*submit).stderr
    (tmp_path / "shard").rename(tmp_path / "renamed")
    assert "Nothing is left to submit" in user(*submit, "--assume-unchanged").stderr
    assert f"the mount {tmp_path} has changed" in user(*submit).stderr
    assert any(user.latest.glob("**/outputs/ckpt/renamed"))


@pytest.mark.exhaustive
def test_a_unit_that_was_skipped_resumes_from_its_own_checkpoint(plain):
    user = plain("command: echo {{x}} >>ckpt\nshell: true\ncheckpoint: [ckpt]\nsweep: {x: [1, 2]}")
    user("run", "--var", "x=1")
    user("submit", "--scheduler", "local", "--skip-done", "--wait")
    user("run", "--from", "latest")
    saved = [path.read_text() for path in sorted(user.latest.glob("units/*/outputs/ckpt"))]
    assert saved == ["1\n1\n", "2\n2\n"]


@pytest.mark.exhaustive
def test_in_run_a_cancel_stops_one_unit_and_ctrl_c_all(plain):
    user = plain(
        "command: trap 'exit 0' INT; echo at {{x}}; while sleep 0.1; do :; done\nshell: true"
    )
    running = user.start("run", "--sweep", "x=1,2,3")
    assert running.stdout.readline() == "at 1\n"
    user("cancel", "--unit", "x=1")
    assert running.stdout.readline() == "at 2\n"
    running.send_signal(signal.SIGINT)
    running.communicate()
    assert user.states() == ["cancelled"] * 3


def test_the_selection_of_results_applies_to_skipped_units_too(plain):
    user = plain("command: echo {{x}} {{y}}\nsweep: {x: [1, 2], y: [1, 2]}")
    user("run", "--var", "x=1")
    user("submit", "--scheduler", "local", "--skip-done", "--wait")
    assert [row["unit"] for row in user.rows("--unit", "y=2")] == ["x=1,y=2", "x=2,y=2"]
    assert len(user.rows()) == 4


def test_run_works_through_a_sweep_and_exits_as_its_failed_unit(plain):
    assert grid(plain, [2, 1])("run", code=3).stdout == "value 2 of x=2\nvalue 1 of x=1\n"


@pytest.mark.exhaustive
@on("local", "htcondor", "slurm", "lsf")
def test_no_more_units_run_at_once_than_allowed(plain, submit, barrier):
    user, most = plain(barrier.keys), 1 + ("local" not in submit)
    script = f"echo ready {{{{x}}}}; {WAIT}"
    user(*submit, "--sweep=x=1,2,3,4,5", f"--at-once={most}", "--memory=512M", "sh", "-c", script)
    user.awaits("ready", most)
    barrier.open()
    until(lambda: user.states() == ["done"] * 5)
    user("fetch")
    assert most_at_once(user) == most

    user = grid(plain, [1, 3])  # whose units ask for different CPUs
    user(*submit, "--env", "PAUSE=1", "--at-once", "1", "--wait")
    assert most_at_once(user) == 1


@pytest.mark.exhaustive
@on("local", "htcondor", "slurm", "lsf", "kubernetes")
def test_a_unit_is_cancelled_alone_whether_it_runs_or_waits(plain, submit):
    user = grid(plain, [0, 0.5, 1, 1.5])
    user(*submit, "--env", "PAUSE=600", "--at-once", "1")
    until(lambda: "of x=0" in user("logs").stdout)
    user("cancel", "--unit", "x=0.5")
    user("cancel", "--unit", "x=0")
    until(lambda: user.states() == ["cancelled", "cancelled", "running", "queued"])
    assert not (user.latest / "units/x=0.5/stdout").exists()
    user("cancel")
    until(lambda: user.states() == ["cancelled"] * 4)


@pytest.mark.exhaustive
@on("local", "htcondor", "slurm", "lsf", others=["kubernetes", "htcondor-isolate"])
def test_units_are_started_again_from_their_own_checkpoints_with_their_secrets(plain, submit):
    count = "echo {{x}} >>ckpt; test $TOKEN = hush && test $(wc -l <ckpt) -ge {{x}}"
    keys = "shell: true\nsecrets: [TOKEN]\ncheckpoint: [ckpt]\nretries: 1\nsweep: {x: [1, 2, 3]}\n"
    user = plain(f"command: {count}\n{keys}").setting(TOKEN="hush")
    user(*submit, "--wait", code=1)
    assert [(u["state"], u["attempts"]) for u in user.units().values()] == [
        ("done", 1), ("done", 2), ("failed", 2),
    ]  # fmt: skip
    user("retry", "--wait")
    for x in (1, 2, 3):
        assert (user.latest / f"units/x={x}/outputs/ckpt").read_text() == f"{x}\n" * x
    user(*submit, "--from", "latest", "--sweep", "x=2,1", "--wait")
    assert (user.latest / "units/x=2/outputs/ckpt").read_text() == "2\n" * 3
    assert not [path for path in user.folder.rglob("secrets.json") if path.exists()]


@pytest.mark.exhaustive
@on("htcondor", "slurm", "lsf", others=["htcondor-isolate", "htcondor-apptainer"])
def test_units_of_one_run_differ_in_their_image_and_their_gpus(newcomer, submit):
    show = "import os, sys; print(sys.version_info[1], os.environ.get('CUDA_VISIBLE_DEVICES'))"
    rows = [{"python": "3.8", "gpus": 1}, {"python": "3.12", "gpus": 0}]
    keys = {"environment": {"python": "{{python}}"}, "resources": {"gpus": "{{gpus}}"}}
    user = newcomer().write(
        {"packjob.yaml": json.dumps(keys | {"sweep": rows, "command": ["python", "-c", show]})}
    )
    user(*submit, "--wait")
    version, gpu = user("logs", "--unit", "gpus=1").stdout.split()
    assert (version, gpu in ("None", "10000")) == ("8", False)
    assert user("logs", "--unit", "gpus=0").stdout.split() in [["12", "None"], ["12", "10000"]]


@pytest.mark.exhaustive
@pytest.mark.parametrize("runtime", ["isolate", "apptainer"])
def test_a_sweep_reads_its_image_from_a_shared_store(plain, pool, runtime):
    grid(plain, [1, 3])("submit", "--site", "sharing", "--runtime", runtime, "--wait")


@pytest.mark.exhaustive
@on("htcondor", "slurm")
def test_a_large_sweep_is_few_jobs_and_its_status_takes_as_few_calls(plain, submit, tmp_path):
    waiting = (
        "htcondor: {requirements: 'false'}\nslurm: {stages: {sbatch: {options: --begin=now+1day}}}"
    )
    ssh = tmp_path / "ssh"
    ssh.write_text(f'#!/bin/sh\necho >>{tmp_path}/calls\nexec {shutil.which("ssh")} "$@"\n')
    ssh.chmod(0o755)
    calls = []
    for count in (600, 2100):
        user = plain(f"command: echo {{{{x}}}}\n{waiting}")
        user(*submit, "--sweep", "x=" + ",".join(map(str, range(count))))
        (tmp_path / "calls").write_text("")
        units = user.setting(PATH=f"{tmp_path}:/usr/bin:/bin").units().values()
        calls.append(len((tmp_path / "calls").read_text()))
        assert [unit["state"] for unit in units] == ["queued"] * count
        whole = {unit["job_id"].replace("_", ".").partition(".")[0] for unit in units}
        assert len(whole) == (1 if "mini-htcondor" in submit else -(-count // 1001))
        user("cancel")
        until(lambda user=user: set(user.states()) == {"cancelled"})
    assert calls[0] == calls[1]


@pytest.mark.exhaustive
def test_what_slurm_refuses_of_a_sweep_is_left_to_a_retry(plain, cluster):
    user = plain("command: echo {{cpus}}\nresources: {cpus: '{{cpus}}'}\nsweep: {cpus: [1, 99]}")
    assert "It took 1 of 2 units" in user("submit", "--site", "mini-slurm", code=1).stderr
    until(lambda: user.states() == ["done", "failed"])
    assert "--cpus 8" in user("why").stdout
    user("retry", "--cpus", "2", "--wait")
