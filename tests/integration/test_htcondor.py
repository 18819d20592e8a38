"""Submitting to the mini pool: real HTCondor, sshd and registry, and GPUs that are stand-ins."""

import json
import os
import re
from pathlib import Path

import pytest

from tests import servers
from tests.integration.user import until

SUBMIT = ["submit", "--site", "mini-htcondor"]
GOLDEN = Path(__file__).parents[1] / "golden"


def ad(pool, user):
    job = user.unit()["job_id"]
    return json.loads(pool.ask("condor_q", job, "-json"))[0]


@pytest.mark.exhaustive
def test_digits_trains_in_the_docker_universe(pool, digits):
    digest = digits.digest()
    digits(*SUBMIT, "--gpus", "1", "--wait")
    assert json.loads(digits.outputs["metrics.json"])["accuracy"] > 0.9
    assert digits.outputs["model.pkl"]
    ran = pool.ask("condor_history", digits.unit()["job_id"], "-af", "DockerImage")
    assert ran == f"{pool.keys['registry']}/digits@{digest}\n"
    assert "/dev/nvidiactl" in pool.ask("cat", "/var/log/dropped-devices")


@pytest.mark.exhaustive
def test_digits_trains_from_a_nix_closure(pool, digits):
    digits(*SUBMIT, "--nix", "--wait")
    assert json.loads(digits.outputs["metrics.json"])["accuracy"] > 0.9


@pytest.mark.exhaustive
def test_pytorch_trains_with_a_data_loaders_workers(pool, cloner):
    user = cloner("examples/convnet")
    user(*SUBMIT, "--wait")
    assert json.loads(user.outputs["metrics.json"])["accuracy"] > 0.9


@pytest.mark.parametrize(
    ("flag", "kind"),
    [
        ("--gpu-memory=40G", "GPU-b160"),
        ("--gpu-capability=8.0", "GPU-b160"),
        ("--gpu-type=a100", "GPU-b160"),
        ("--gpu-type=T4", "GPU-5a11"),
    ],
)
def test_a_job_lands_on_a_gpu_that_fits(pool, plain, flag, kind):
    given = plain()(*SUBMIT, "--gpus=1", flag, "--wait", "printenv", "CUDA_VISIBLE_DEVICES")
    assert given.stdout.startswith(kind)


def test_htcondor_reads_every_key_as_it_was_meant(pool, plain):
    """The job asks for what no machine has, so its ad stays in the queue to be read."""
    user = plain()
    keys = (GOLDEN / "packjob.yaml").read_text() + 'environment: {python: "3.8"}'
    own = {"GPUMem": "{{gpu_memory_mib}}", "JobRunTime": "{{time_s // 3600}}", "End": "dir\\"}
    table = {"mount_variable": "mount", "attributes": own}
    user.write({"packjob.yaml": keys})
    user("submit", "--site", pool.variant("computing", htcondor=table, mounts=[], time={}))
    found = ad(pool, user)
    user("cancel")
    expected = {
        "JobBatchName": 'fine "tune" $(x) $$(DOLLARDOLLAR)(y)',
        "RequestCpus": 4,
        "RequestMemory": 16384,
        "RequestGPUs": 1,
        "GPUMem": 10240,
        "JobRunTime": 3,
        "CanCheckpoint": True,
        "Lab": "vision",
        "Folder": 'C:\\new\\"x"',
        "End": "dir\\",
        "MaxJobRetirementTime": 3600,
        "JobPrio": 100,
        "AcctGroup": "robotics",
    }
    assert {key: found.get(key) for key in expected} == expected
    assert re.search(r"Capability >= 6\.20*E\+00 && GlobalMemoryMb >= 10240", found["RequireGPUs"])
    assert "mount=/scratch/image' 'net:/data:ro" in found["Environment"]
    assert "HasScratch || Cpus > 8" in found["Requirements"]


def test_a_name_that_looks_like_a_macro_does_not_hold_the_job(pool, plain):
    user = plain()
    user(*SUBMIT, "--name", "a $$(b) $(c) $$ 'd\\", "--wait", "true")
    assert user.unit()["state"] == "done"


def test_a_dry_run_prints_the_submit_file_and_sends_nothing(pool, plain):
    user = plain()
    before = pool.ask("sh", "-c", "ls -R ~/.packjob; true")
    assert "universe     = docker" in user(*SUBMIT, "--dry-run", "true").stdout
    assert pool.ask("sh", "-c", "ls -R ~/.packjob; true") == before
    assert not (user.folder / "packjob-runs").exists()


def test_only_what_the_site_lacks_is_sent(pool, plain):
    user = plain("inputs: data").write({"data/a": os.urandom(100), "main.py": "1"})
    user(*SUBMIT, "--wait")
    told = user.write({"main.py": "2"})(*SUBMIT, "--wait").stderr
    assert "Sending 1 file " in told
    assert "Pushing" not in told


@pytest.mark.exhaustive
def test_a_sites_own_submit_command_is_used(pool, plain):
    bid = ["sh", "-c", 'condor_submit "$2" -append "+Bid = $1" >/dev/null', "bid", "25"]
    user = plain("htcondor: {submit: {hold: true}}")
    user("submit", "--site", pool.variant("bidding", submit_command=bid), "true")
    assert ad(pool, user)["Bid"] == 25
    assert user.unit()["state"] == "held"
    user("cancel")


def test_a_jump_host_works_and_each_host_is_logged_in_to_once(pool, plain, tmp_path):
    """The pool's machine is its own jump host: the second hop reaches its port 22 from within."""
    config = Path(pool.keys["ssh_options"][1])
    key = config.with_name("known_hosts").read_text().split(maxsplit=1)[1]
    (tmp_path / "known").write_text(f"pool {key}")
    (tmp_path / "config").write_text(
        "Host inner\n  ProxyJump outer\n  Port 22\n"
        f"Host *\nHostName 127.0.0.1\nUser researcher\nHostKeyAlias pool\n"
        f"UserKnownHostsFile {tmp_path / 'known'}\n{config.read_text()}"
    )
    site = pool.variant("far", ssh="inner", ssh_options=["-F", str(tmp_path / "config")])

    def logins():
        return pool.login.exec_run(["cat", "/var/log/sshd.log"]).output.count(b"Accepted")

    before, user = logins(), plain()
    user("submit", "--site", site, "echo", "far")
    assert user("logs", "-f").stdout == "far\n"
    assert logins() - before == 2


@pytest.fixture
def near(pool, plain, shared, tmp_path):
    """The commands on PATH lead to the pool's own, in a folder that both machines see."""
    (store := shared / f"store {tmp_path.name}").mkdir()
    # The pool's user is not the test's, and HTCondor sets the mode of a file that it replaces.
    give = 'find "$PWD" -name baggage.tar -exec chown researcher {} +'
    share = f'chmod a+rwX -R "$PWD" "{store}"; docker exec {pool.login.id} {give}'
    for name in ("condor_submit", "condor_q", "condor_rm"):
        real = f'exec docker exec -u researcher -w "$PWD" {pool.login.id} {name} "$@"'
        (tmp_path / name).write_text(f"#!/bin/sh\n{share}\n{real}\n")
        (tmp_path / name).chmod(0o755)
    user = plain()
    user.folder.chmod(0o755)
    user = user.at(user.folder.rename(shared / f"with space {tmp_path.name}"))
    site = pool.variant("direct", scheduler=None, ssh=None, store=str(store))
    return user.setting(PATH=f"{tmp_path}:{os.environ['PATH']}", PACKJOB_SITE=site)


def test_on_an_access_point_the_scheduler_is_found_and_needs_no_ssh(near):
    near("submit", "--wait", "sh", "-c", "echo near > a")
    assert near.outputs == {"a": b"near\n"}


@pytest.mark.exhaustive
def test_on_an_access_point_a_cancelled_jobs_files_are_fetched_and_retried(near):
    keys = (near.folder / "packjob.yaml").read_text()
    near.write({"packjob.yaml": f"{keys}\ncheckpoint: ckpt"})
    near("submit", "sh", "-c", "cat ckpt && exit; echo saved >ckpt; echo ready; sleep 300")
    near.awaits("ready")
    near("cancel")
    near.reaches("cancelled")
    near("fetch")
    assert near.outputs == {"ckpt": b"saved\n"}
    assert not (near.latest / "scratch").exists()
    near("retry")
    near.reaches("done")
    assert near("logs").stdout == "saved\n"


def test_outputs_reach_a_project_that_was_renamed_on_the_access_point(near, shared):
    (gate := shared / "renamed gate").mkdir()
    keys = (near.folder / "packjob.yaml").read_text()
    near.write({"packjob.yaml": f"{keys}\nmounts: ['{gate}:/gate']"})
    near("submit", "sh", "-c", "echo ready; until [ -e /gate/go ]; do sleep 1; done; echo 1 >a")
    near.awaits("ready")
    moved = near.at(near.folder.rename(shared / "renamed"))
    assert moved.unit()["state"] == "running"
    (gate / "go").touch()
    moved.reaches("held")
    moved("fetch")
    assert (moved.latest / "so-far/outputs/a").read_text() == "1\n"
    moved("cancel")
    until(lambda: moved.unit()["state"] != "held")
    moved("fetch")
    assert moved.outputs == {"a": b"1\n"}


def test_a_held_job_ends_the_wait_with_the_reason(pool, plain):
    user = plain("mounts: /not/on/the/node")
    assert "/not/on/the/node" in user(*SUBMIT, "--wait", "true", code=1).stderr
    assert user.unit()["state"] == "held"
    user("cancel")


@pytest.mark.exhaustive
def test_each_failure_to_submit_has_one_message_and_leaves_no_run(pool, plain):
    with servers.closed_port() as port:
        closed = ["-p", str(port), *pool.keys["ssh_options"]]
        failures = {
            "cannot be reached: ssh: connect": {"ssh_options": closed},
            f"registry 127.0.0.1:{port} cannot be reached": {"registry": f"127.0.0.1:{port}"},
            "there is no condor_submit_bid": {"submit_command": "condor_submit_bid 25"},
            "refused the job: ERROR: Parse error": {"htcondor": {"requirements": "1 +"}},
            "Permission denied": {"store": "/root/packjob"},
        }
        before = pool.ask("sh", "-c", "ls ~/.packjob/runs 2>&-; true")
        for message, keys in failures.items():
            user = plain()
            told = user("submit", "--site", pool.variant("broken", **keys), "true", code=1).stderr
            assert told.count("\npackjob: ") == 1
            assert message in told
            assert not list(user.folder.glob("packjob-runs/[!.]*"))
    assert pool.ask("sh", "-c", "ls ~/.packjob/runs 2>&-; true") == before


@pytest.mark.exhaustive
def test_a_dozen_jobs_run_at_once(pool, plain):
    user = plain()
    runs = [user(*SUBMIT, "sleep", "300").stdout.strip() for _ in range(12)]
    assert until(lambda: all(user.unit(run)["state"] == "running" for run in runs))
    for run in runs:
        user("cancel", run)


@pytest.mark.exhaustive
def test_a_job_killed_with_its_agent_is_never_done(pool, plain, engine):
    user = plain()
    user(*SUBMIT, "sh", "-c", "echo ready; sleep 300")
    until(lambda: user("logs").stdout)
    (container,) = engine.containers.list(filters={"name": f"HTCJob{user.unit()['job_id']}_0_"})
    container.kill()
    assert until(lambda: (state := user.unit()["state"]) != "running" and state) == "lost"


@pytest.mark.exhaustive
def test_pool_up_and_down_leave_nothing_and_publish_only_on_loopback(pool, plain, engine, tmp_path):
    def present():
        containers = engine.containers.list(all=True, filters={"label": "packjob.pool"})
        return {c for c in containers if not c.name.startswith("HTCJob")}, {*engine.volumes.list()}

    before = present()
    user = plain().setting(PACKJOB_CONFIG=tmp_path / "my 100% config")
    user("pool", "up", "htcondor")
    try:
        started = present()[0] - before[0]
        ports = [port for c in started for ports in c.ports.values() for port in ports]
        assert [port["HostIp"] for port in ports] == ["127.0.0.1"] * 2
        user("pool", "up", "htcondor")
        assert present()[0] - before[0] == started
        user(*SUBMIT, "sh", "-c", "echo ready; sleep 300")
        until(lambda: user("logs").stdout)
    finally:
        user("pool", "down", "htcondor")
    assert present() == before
    name = next(iter(started)).labels["packjob.pool"]
    assert engine.containers.list(all=True, filters={"label": f"packjob.pool={name}"}) == []
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []
