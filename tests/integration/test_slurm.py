"""Submitting to the mini cluster: real Slurm on two nodes, and GPUs that are stand-ins."""

import json
import math
import os
from pathlib import Path

import pytest

from tests.integration.user import until

SUBMIT = ["submit", "--site", "mini-slurm"]
GOLDEN = Path(__file__).parents[1] / "golden"

pytestmark = pytest.mark.usefixtures("cluster")


def shown(cluster, user):
    told = cluster.ask("scontrol", "--json", "show", "job", user.unit()["job_id"])
    return json.loads(told)["jobs"][0]


def forgotten(cluster, job_id):
    until(lambda: job_id not in cluster.ask("squeue", "--states=all", "--format=%i").split())


@pytest.fixture
def reservation(cluster):
    wanted = ["start=now", "duration=10", "nodes=node2", "users=researcher", "flags=ignore_jobs"]
    cluster.ask("scontrol", "create", "reservation=course", *wanted, user="root")
    yield "course"
    deletion = ["scontrol", "delete", "reservation=course"]
    until(lambda: cluster.login.exec_run(deletion).exit_code == 0)  # once its jobs have ended


@pytest.mark.exhaustive
def test_digits_gives_the_same_model_as_under_docker_on_htcondor(pool, digits):
    digits("submit", "--site", "mini-htcondor", "--runtime", "docker", "--wait")
    under_docker = digits.outputs["model.pkl"]
    assert "with isolate" in digits(*SUBMIT, "--gpus", "1", "--wait").stderr
    assert digits.outputs["model.pkl"] == under_docker


@pytest.mark.exhaustive
def test_digits_trains_from_a_nix_closure(digits):
    digits(*SUBMIT, "--nix", "--wait")
    assert json.loads(digits.outputs["metrics.json"])["accuracy"] > 0.9


def test_slurm_reads_every_key_as_it_was_meant(cluster, plain, reservation):
    user = plain()
    user.write({"packjob.yaml": (GOLDEN / "slurm.yaml").read_text()})
    user("submit", "--site", cluster.variant("reserving", slurm={"reservation": "elsewhere"}))
    job = shown(cluster, user)
    assert user.unit()["state"] == "held"
    user("cancel")
    found = {key: v.get("number") if isinstance(v, dict) else v for key, v in job.items()}
    expected = {
        "name": 'fine "tune" $(x) #1 it\'s a\\b',
        "node_count": 1,
        "tasks_per_node": 2,
        "cpus_per_task": 3,
        "memory_per_cpu": 2731,
        "tres_per_node": "gres/gpu:a100:1",
        "time_limit": 26 * 60 + 1,
        "partition": "main",
        "account": "robotics",
        "features": "a100|t4",
        "resv_name": reservation,
        "comment": "two words",
        "nice": 5,
        "shared": ["none"],
    }
    assert {key: found[key] for key in expected} == expected
    assert until(lambda: user.unit()["state"] == "cancelled")


@pytest.mark.exhaustive
def test_the_sites_reservation_is_a_default_that_a_project_can_clear(cluster, plain, reservation):
    site = cluster.variant("reserving", slurm={"reservation": reservation})
    for keys, node in (("", "node2\n"), ("slurm: {reservation: none}", "node1\n")):
        assert plain(keys)("submit", "--site", site, "--wait", "uname", "-n").stdout == node


def test_the_login_nodes_variables_stay_there_unless_they_are_let_through(cluster, plain):
    cluster.ask("sh", "-c", "sed -i '1i export HF_TOKEN=hush NCCL_DEBUG=INFO' ~/.bashrc")
    user = plain("slurm: {stages: {srun: {wrap: [sh, -c, 'env >outer; \"$@\"', sh]}}}")
    site = cluster.variant("passing", pass_env=["NCCL_*"])
    assert "NCCL_DEBUG=INFO\n" in user("submit", "--site", site, "--wait", "env").stdout
    assert "HF_TOKEN" not in (user.latest / "outer").read_text()


@pytest.mark.exhaustive
def test_a_rank_is_bound_to_its_cores_unless_the_stage_says_otherwise(plain):
    # Without -I, Python would report the CPUs that the job asked for.
    count = ["--wait", "python", "-Ic", "import os; print(len(os.sched_getaffinity(0)))"]
    two = [*SUBMIT, "--tasks-per-node=2", "--exclusive", "--cpus=1", *count]
    assert plain()(*two).stdout.split() == ["1", "1"]
    unbound = plain("slurm: {stages: {srun: {options: --cpu-bind=none}}}")
    assert min(map(int, unbound(*two).stdout.split())) > 1


def test_an_exclusive_job_that_names_no_cpus_has_all_cores_and_finds_its_folder(plain):
    script = """import os
print(len(os.sched_getaffinity(0)) > 1, "OMP_NUM_THREADS" in os.environ)
print(os.path.samefile(os.environ["SLURM_SUBMIT_DIR"], "."))"""
    printed = plain()(*SUBMIT, "--exclusive", "--wait", "python", "-c", script).stdout
    assert printed == "True False\nTrue\n"


def test_each_stage_runs_inside_its_wrappers_the_sites_outermost(cluster, plain):
    def stages(who):
        tell = 'echo $0 $(test -e /opt/env && echo inside) ${SLURM_STEP_ID:+step}; exec "$@"'
        names = ("repeat", "srun", "isolate", "command")
        return {"stages": {n: {"wrap": ["sh", "-c", tell, f"{who}-{n}"]} for n in names}}

    user = plain(f"slurm: {json.dumps(stages('project'))}")
    site = cluster.variant("wrapping", slurm=stages("site"))
    assert user("submit", "--site", site, "--wait", "echo", "job").stdout.splitlines() == [
        *("site-repeat", "project-repeat", "site-srun", "project-srun"),
        *("site-isolate step", "project-isolate step"),
        *("site-command inside step", "project-command inside step", "job"),
    ]


def test_without_srun_the_job_is_no_step_and_still_repeats(plain):
    user = plain("repeat: 2\nslurm: {stages: {srun: {skip: true}}}")
    told = user(*SUBMIT, "--wait", "sh", "-c", "echo $PACKJOB_REPEAT ${SLURM_STEP_ID-none}")
    assert told.stdout == "0 none\n1 none\n"


def test_ranks_know_their_places_and_share_a_working_folder(plain):
    names = "RANK WORLD_SIZE LOCAL_RANK LOCAL_WORLD_SIZE NODE_RANK MASTER_ADDR"
    script = f"echo $(printenv {names}) $(uname -n); echo $MASTER_PORT >port-$RANK"
    user = plain("repeat: 2")
    user(*SUBMIT, "--nodes=2", "--tasks-per-node=2", "--wait", "sh", "-c", script)
    for repeat in (user.latest / f"repeat-{number}" for number in range(2)):
        assert [(repeat / f"task-{rank}/stdout").read_text() for rank in range(4)] == [
            f"{rank} 4 {rank % 2} 2 {rank // 2} node1 node{rank // 2 + 1}\n" for rank in range(4)
        ]
        ports = [(repeat / f"outputs/port-{rank}").read_text() for rank in range(4)]
        assert {*ports} == {f"{int(ports[0])}\n"}


@pytest.mark.exhaustive
def test_a_failed_rank_stops_the_others_and_is_named(plain):
    script = (
        "touch made-$RANK; [ $RANK = 1 ] || exec sleep 300; until [ -e made-0 ]; do :; done; exit 3"
    )
    user = plain()
    user(*SUBMIT, "--nodes=2", "--wait", "sh", "-c", script, code=1)
    assert (user.unit()["exit_code"], user.unit()["detail"]) == (3, "task 1 on node2: exit code 3")
    assert user.outputs.keys() == {"made-0", "made-1"}


@pytest.mark.exhaustive
def test_cancelling_reaches_every_ranks_handler(plain):
    script = "trap 'sleep 1; touch saved-$RANK; exit' TERM; echo ready; sleep 300 & wait"
    user = plain()
    user(*SUBMIT, "--nodes=2", "sh", "-c", script)
    until(lambda: user("logs").stdout.count("ready") == 2)
    user("cancel")
    until(lambda: user.unit()["state"] == "cancelled")
    user("fetch")
    assert user.outputs.keys() == {"saved-0", "saved-1"}


@pytest.mark.exhaustive
def test_torch_distributed_and_torchrun_work_as_they_are(cloner):
    user = cloner("examples/distributed")
    for command, ranks in (([], 2), (["torchrun", "--nproc-per-node=2", "train.py"], 4)):
        told = user(*SUBMIT, "--wait", *command).stdout
        assert f"rank {ranks - 1} of {ranks} on node2" in told
        metrics = json.loads(user.outputs["metrics.json"])
        assert metrics == {"ranks": ranks, "error": pytest.approx(0, abs=1e-3)}


@pytest.mark.exhaustive
@pytest.mark.parametrize("mpi", ["mpich", "openmpi"])
@pytest.mark.parametrize("runtime", ["isolate", "apptainer"])
def test_an_mpi_program_of_the_image_runs_through_srun(cloner, mpi, runtime):
    user = cloner("examples/mpi")
    user.write({"packjob.yaml": (user.folder / "packjob.yaml").read_text().replace("mpich", mpi)})
    user(*SUBMIT, "--runtime", runtime, "--wait")
    assert json.loads(user.outputs["metrics.json"]) == {
        "pi": pytest.approx(math.pi),
        "hosts": ["node1", "node1", "node2", "node2"],
    }


@pytest.mark.exhaustive
def test_state_is_right_after_slurm_has_forgotten_the_job(cluster, plain):
    user, waiting = plain(), ["sh", "-c", "echo ready; sleep 300"]
    jobs = {
        state: json.loads(user(*SUBMIT, "--json", *command).stdout)
        for state, command in {"done": ["true"], "failed": ["false"], "cancelled": waiting}.items()
    }
    until(lambda: user("logs").stdout)
    cluster.ask("scancel", jobs["cancelled"]["units"][0]["job_id"])
    for state, job in jobs.items():
        forgotten(cluster, job["units"][0]["job_id"])
        assert user.unit(job["run"])["state"] == state


@pytest.mark.exhaustive
def test_a_job_that_slurm_stops_at_its_limit_has_failed_though_it_exits_with_0(cluster, plain):
    user = plain("slurm: {stages: {sbatch: {options: --time=1}}}")
    job = user(*SUBMIT, "--json", "sh", "-c", "trap 'exit 0' TERM; sleep 300 & wait").stdout
    forgotten(cluster, json.loads(job)["units"][0]["job_id"])
    assert (user.unit()["state"], user.unit()["exit_code"]) == ("failed", 0)
    assert "time limit" in user.unit()["detail"]


@pytest.mark.exhaustive
def test_a_job_killed_with_its_script_is_never_done(cluster, plain):
    user = plain()
    user(*SUBMIT, "--gpu-type=t4", "--gpus=1", "sh", "-c", "echo ready; sleep 300")
    until(lambda: user("logs").stdout)
    cluster.ask("pkill", "-KILL", "-u", "researcher", on="node1", user="root")
    assert until(lambda: (state := user.unit()["state"]) != "running" and state) == "lost"


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("resources: {queue: nowhere}", "invalid partition specified: nowhere"),
        ("slurm: {reservation: never}", "reservation is invalid"),
    ],
)
def test_a_refusal_is_a_failed_unit_with_the_cause_in_its_log(plain, keys, message):
    user = plain(keys)
    assert message in user(*SUBMIT, "true", code=1).stderr
    assert user.unit()["state"] == "failed"
    assert message in user("logs").stderr


def test_on_a_login_node_the_scheduler_is_found_and_needs_no_ssh(cluster, plain, shared, tmp_path):
    """The commands on PATH lead to the cluster's own, in a folder that both machines see."""
    (home := shared / "a login's home").mkdir()
    for name in ("sbatch", "squeue"):
        real = f'exec docker exec -u researcher -w "$PWD" {cluster.login.id} {name} "$@"'
        (tmp_path / name).write_text(f'#!/bin/sh\nchmod a+rwX -R "{home}"\n{real}\n')
        (tmp_path / name).chmod(0o755)
    user = plain()
    user = user.at(user.folder.rename(home / "project"))
    site = cluster.variant("near", scheduler=None, ssh=None, store=str(home / "store"))
    near = user.setting(PATH=f"{tmp_path}:{os.environ['PATH']}")
    near("submit", "--site", site, "--wait", "sh", "-c", "echo near > a")
    assert user.outputs == {"a": b"near\n"}


@pytest.mark.exhaustive
def test_a_dozen_jobs_run_at_once(plain):
    user = plain()
    runs = [user(*SUBMIT, "sleep", "300").stdout.strip() for _ in range(12)]
    assert until(lambda: all(user.unit(run)["state"] == "running" for run in runs))
    for run in runs:
        user("cancel", run)


@pytest.mark.exhaustive
def test_pool_up_and_down_leave_nothing_and_publish_only_on_loopback(plain, engine, tmp_path):
    def present(label):
        kinds = (engine.containers, engine.volumes, engine.networks)
        return {each for kind in kinds for each in kind.list(filters={"label": label})}

    user, before = plain().setting(PACKJOB_CONFIG=tmp_path), present("packjob.pool")
    user("pool", "up", "slurm")
    try:
        (login,) = (
            each for each in present("packjob.pool") - before if each.name.endswith("login")
        )
        assert [port["HostIp"] for (port,) in login.ports.values()] == ["127.0.0.1"]
        assert len(present(own := f"packjob.pool={login.labels['packjob.pool']}")) == 8
        assert user(*SUBMIT, "--wait", "echo", "up").stdout == "up\n"
        user(*SUBMIT, "sleep", "300")  # its folder goes, as if it had run on an earlier cluster
        login.exec_run(["rm", "-r", f"/home/researcher/.packjob/runs/{user.latest.resolve().name}"])
        assert "has purged it or was replaced" in user("status", code=1).stderr
        script = "trap 'echo 1 >saved; exit' TERM; echo ready; sleep 300 & wait"
        user(*SUBMIT, "sh", "-c", script)
        user.awaits("ready")
        user.write({"bin/ssh": "#!/bin/sh\nexit 255\n"})
        (user.folder / "bin/ssh").chmod(0o755)
        cut_off = user.setting(PATH=f"{user.folder}/bin:{os.environ['PATH']}")
        assert "The pool is still up" in cut_off("pool", "down", "slurm", code=1).stderr
    finally:
        user("pool", "down", "slurm")
    assert present(own) == set()
    assert (user.states(), (user.latest / "outputs/saved").read_text()) == (["cancelled"], "1\n")
    assert "is removed only here" in user("rm", "latest").stderr
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []


def test_a_job_is_seen_and_cancelled_whatever_the_users_profile_sets(cluster, plain):
    user, profile = plain(), "/home/researcher/.bashrc"
    user(*SUBMIT, "sh", "-c", "echo ready; sleep 300")
    user.awaits("ready")
    filters = "export SQUEUE_PARTITION=short SCANCEL_PARTITION=short SLURM_CLUSTERS=far"
    cluster.ask("sh", "-c", f"touch {profile}; (echo {filters}; cat {profile}) >{profile}.new")
    cluster.ask("sh", "-c", f"mv {profile} {profile}.old; mv {profile}.new {profile}")
    try:
        assert user.unit()["state"] == "running"
        user("cancel")
        user.reaches("cancelled")
    finally:
        cluster.ask("mv", f"{profile}.old", profile)
