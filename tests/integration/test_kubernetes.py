"""What is particular to Kubernetes. The suites of all schedulers run on it too."""

import json
import re
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest
import yaml

from packjob.backends.kubernetes.transfer.transfer_pod import REPOSITORY
from tests import servers
from tests.integration.toys import toy
from tests.integration.user import REPOSITORY as CHECKOUT
from tests.integration.user import until

SUBMIT = ["submit", "--site", "mini-kubernetes"]
GPU = "NVIDIA-A100-SXM4-80GB"
GOLDEN = CHECKOUT / "tests/golden"
exhaustive = pytest.mark.exhaustive


def stop_transfer_pod(kubernetes):
    """As it goes by itself, some minutes after the last command."""
    names = kubernetes.admin("get", "pods", "--output=name").split()
    for name in (name for name in names if REPOSITORY in name):
        kubernetes.admin("delete", name, "--cascade=foreground")


def pod_of(kubernetes, user):
    (pod,) = until(lambda: kubernetes.objects(user, "pods"))
    return pod


@contextmanager
def quota(kubernetes, hard):
    kubernetes.admin("create", "quota", "small", f"--hard={hard}")
    try:
        until(lambda: "used" in kubernetes.admin("get", "quota", "small", "--output=json"))
        yield
    finally:
        kubernetes.admin("delete", "quota", "small")


@pytest.mark.exhaustive
def test_the_example_trains_and_comes_home_after_the_cluster_has_forgotten_it(kubernetes, digits):
    digits(*SUBMIT, "--gpus=1", "--gpu-type=a100", "--queue=team-a")
    (job,) = kubernetes.objects(digits, "jobs")
    assert job["metadata"]["labels"]["kueue.x-k8s.io/queue-name"] == "team-a"
    assert GPU in str(job["spec"]["template"]["spec"]["affinity"])
    name = f"job/{job['metadata']['name']}"
    kubernetes.admin("wait", "--for=condition=Complete", "--timeout=300s", name)
    assert "accuracy" in kubernetes.admin("logs", name)
    kubernetes.admin("delete", name)
    stop_transfer_pod(kubernetes)

    assert (digits.unit()["state"], digits.unit()["host"]) == ("done", "machine")
    digits("fetch")
    assert digits.outputs.keys() == {"model.pkl", "metrics.json"}
    assert "accuracy" in (digits.latest / "stdout").read_text()


@exhaustive
def test_a_command_outlives_a_porter_that_has_ended_but_is_still_listed(kubernetes, plain):
    user = plain()
    user(*SUBMIT, "--wait", "true")
    for _ in range(3):  # Kubernetes lags by a second or two, so one round may miss the moment
        running = ["get", "pods", "--field-selector=status.phase=Running", "--output=name"]
        (transfer_pod,) = (pod for pod in kubernetes.admin(*running).split() if REPOSITORY in pod)
        kubernetes.admin(
            "exec", transfer_pod, "--", "sh", "-c", "(sleep 0.1; kill 1) >/dev/null 2>&1 &"
        )
        user(*SUBMIT, "--wait", "echo", "through")
        assert (user.latest / "stdout").read_text() == "through\n"


def test_kubectl_accepts_a_dry_run_which_sends_nothing(kubernetes, plain):
    volumes = {"/scratch": "claim:datasets", "/home": "claim:packjob/homes"}
    site = kubernetes.with_keys(volumes=volumes)
    user = plain().write({"packjob.yaml": (GOLDEN / "kubernetes.yaml").read_text()})
    text = user.setting(HF_TOKEN="hf_never")("submit", "--site", site, "--dry-run").stdout
    taken = kubernetes.admin("apply", "--dry-run=server", "--output=json", stdin=text)
    objects = json.loads(taken)["items"]
    assert [each["kind"] for each in objects] == ["Job", "Job", "Service", "Secret"]
    assert len({each["metadata"]["labels"]["packjob/run"] for each in objects}) == 1
    assert objects[0]["metadata"]["labels"]["size"] == "1e3"
    assert "hf_never" not in text
    assert not (user.folder / "packjob-runs").exists()


RANK = """
import os, socket, time
rank, place = int(os.environ["RANK"]), (os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"]))
open(f"rank-{rank}", "w").write(os.environ["LOCAL_RANK"] + os.environ["NODE_RANK"])
if rank == 0:
    server = socket.create_server(("", place[1]))
    print(sorted(server.accept()[0].recv(1) for _ in range(3)))
while rank:
    try:
        socket.create_connection(place).sendall(b"%d" % rank)
        break
    except OSError:
        time.sleep(0.1)
"""


@pytest.mark.exhaustive
def test_ranks_in_two_pods_find_each_other_and_share_their_outputs(kubernetes, plain):
    user = plain().write({"main.py": RANK})
    told = user(*SUBMIT, "--nodes=2", "--tasks-per-node=2", "--wait")
    assert told.stdout == "[b'1', b'2', b'3']\n"
    assert user.outputs == {"rank-0": b"00", "rank-1": b"10", "rank-2": b"01", "rank-3": b"11"}
    until(lambda: not kubernetes.objects(user))


@exhaustive
def test_a_rank_that_fails_stops_the_others(kubernetes, plain):
    user, script = plain(), '[ "$RANK" != 1 ] || exit 7; sleep 300'
    user(*SUBMIT, "--nodes=3", "--wait", "sh", "-c", script, code=1)
    assert user.unit()["detail"] == "task 1 on machine: exit code 7"


@pytest.mark.exhaustive
def test_a_pod_that_fits_no_node_is_told_the_nearest_request(kubernetes, plain):
    user = plain()
    user(*SUBMIT, "--gpus=3", "true")
    until(lambda: user.why()[0] == "unmet")
    assert " --gpus 2`" in user.why()[1]
    user("retry", "--gpus=2", "--wait")
    until(lambda: not kubernetes.objects(user))


@exhaustive
def test_a_node_selector_that_nothing_meets_and_an_image_that_is_gone(kubernetes, plain):
    user = plain("kubernetes: {node_selector: {tape: present}}")
    user.write(toy("7.7"))  # for an image that the node does not have yet
    user(*SUBMIT, "true")
    until(lambda: "didn't match Pod's node affinity/selector" in user.why()[1])
    name, _, digest = pod_of(kubernetes, user)["spec"]["containers"][0]["image"].partition("@")
    httpx.delete("http://{}/v2/{}/manifests/{}".format(*name.split("/", 1), digest))
    kubernetes.admin("label", "node", "machine", "tape=present")
    try:
        user.reaches("held")
        assert (user.why()[0], digest in user.why()[1]) == ("image", True)
        user("retry", "--wait")
    finally:
        kubernetes.admin("label", "node", "machine", "tape-")


@exhaustive
@pytest.mark.parametrize(
    ("flag", "script", "cause", "advice"),
    [
        ("--memory=256M", "b'x' * (400 << 20)", "memory", "--memory 512M"),
        ("--disk=10M", "open('/tmp/a', 'wb', 0).write(bytes(15 << 20))", "disk", "--disk 20M"),
    ],
)
def test_a_pod_that_outgrows_its_limit(kubernetes, plain, flag, script, cause, advice):
    user = plain()
    user(*SUBMIT, flag, "--wait", "python", "-c", f"{script}; import time; time.sleep(300)", code=1)
    assert (user.why()[0], advice in user.why()[1]) == (cause, True)


@exhaustive
def test_an_evicted_job_has_failed_even_if_its_handler_ends_well(kubernetes, plain):
    user = plain()
    user(*SUBMIT, "sh", "-c", "trap 'exit 0' TERM; echo ready; sleep 300 & wait")
    user.awaits("ready")
    kubernetes.evict(user)
    user.reaches("failed")
    cause, told = user.why()
    assert (cause, bool(re.search("[Ee]vict", told))) == ("node", True)


@exhaustive
def test_a_full_quota_is_named_and_hides_no_log(kubernetes, plain):
    first, second = plain(), plain()
    with quota(kubernetes, "requests.cpu=1500m"):
        first(*SUBMIT, "sh", "-c", "echo ready; sleep 300")
        first.awaits("ready")
        second(*SUBMIT, "true")
        until(lambda: second.why()[0] == "quota")
        assert "exceeded quota: small" in second.why()[1]
        second("cancel")
    with quota(kubernetes, "requests.cpu=1"):
        stop_transfer_pod(kubernetes)
        assert first("logs").stdout == "ready\n"
        first("cancel")
        first.reaches("cancelled")


@pytest.fixture
def refused(kubernetes, plain):
    """Gives the message, having seen that nothing was made."""

    def submit(keys="", code=1, **site):
        user = plain(keys)
        before = kubernetes.admin("get", "jobs,services,secrets", "--output=name").split()
        told = user("submit", "--site", kubernetes.with_keys(**site), "true", code=code).stderr
        now = kubernetes.admin("get", "jobs,services,secrets", "--output=name").split()
        assert set(now) <= set(before)
        assert not list(user.folder.glob("packjob-runs/2*"))
        return told

    return submit


@pytest.fixture
def kubeconfig(kubernetes, tmp_path):
    """Gives the researcher's with some changes."""

    def changed(token=None, server=None, **keys):
        config = yaml.safe_load(Path(kubernetes.keys["kubernetes"]["kubeconfig"]).read_text())
        config["users"][0]["user"] |= {"token": token} if token else {}
        config["clusters"][0]["cluster"] |= {"server": server} if server else {}
        (tmp_path / "kubeconfig").write_text(yaml.safe_dump(config | keys))
        return str(tmp_path / "kubeconfig")

    return changed


def test_a_cluster_that_cannot_be_used_is_named_before_anything_is_made(
    kubernetes, refused, kubeconfig
):
    assert "has no context." in refused(code=2, kubeconfig=kubeconfig(contexts=[]))
    assert "credential has expired" in refused(kubeconfig=kubeconfig(token="stale"))
    visitor = kubernetes.ask("cat", "/var/lib/pki/visitor.token", user="root").strip()
    assert "you may not create jobs, " in refused(kubeconfig=kubeconfig(token=visitor))
    assert "no PriorityClass with name urgent" in refused("kubernetes: {priority_class: urgent}")


@exhaustive
def test_whatever_else_the_cluster_cannot_give_is_named(refused, kubeconfig):
    assert 'Did you mean "mini"?' in refused(code=2, context="mino")
    assert "has no context." in refused(code=2, kubeconfig="/not/there")
    with servers.closed_port() as port:
        away = kubeconfig(server=f"https://127.0.0.1:{port}")
        assert "cannot be reached" in refused(kubeconfig=away)
    assert "mini/other: you may not" in refused(namespace="other")
    assert 'no volume claim "packjop". Did you mean' in refused(claim="packjop")
    assert "violates PodSecurity" in refused("mounts: /ssd", volumes={"/ssd": "node"})
    assert '"trainer" not found' in refused("kubernetes: {service_account: trainer}")


@exhaustive
def test_a_refusal_halfway_leaves_no_job(kubernetes, plain):
    """Each Job alone is within the quota, so trying them out shows no fault."""
    user = plain("resources: {cpus: '{{n}}'}\nsweep: {n: [1, 2]}")
    user(*SUBMIT, "--wait", "true")
    until(lambda: not kubernetes.objects(user, "jobs"))
    others = kubernetes.admin("get", "jobs", "--output=name").split()
    with quota(kubernetes, f"count/jobs.batch={len(others) + 1}"):
        assert "exceeded quota" in user(*SUBMIT, "true", code=1).stderr
    assert kubernetes.admin("get", "jobs", "--output=name").split() == others
    assert len(list(user.folder.glob("packjob-runs/2*"))) == 1


@exhaustive
def test_the_mini_cluster_is_closed_to_the_outside(kubernetes, plain):
    for machine in kubernetes.machines.values():
        assert [port["HostIp"] for (port,) in machine.ports.values()] == ["127.0.0.1"]
    routes = plain()(*SUBMIT, "--wait", "sh", "-c", "tail -n +2 /proc/net/route | cut -f 2,3")
    # The API's address 10.96.0.1 through the node, and the pods' 10.244.0.0 with no gateway.
    assert routes.stdout == "0100600A\t0100F40A\n0000F40A\t00000000\n"
